#include "infer/pool.h"

#include <pthread.h>

#include <atomic>
#include <cfenv>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdint>
#include <mutex>
#include <new>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include "error.h"

namespace ouro {
namespace {

// Waking a thread takes tens of microseconds, so a wait that may be shorter starts by polling.
constexpr std::chrono::microseconds kPollTime{50};

// Takes the lock, once the condition holds or the time is up. Whoever made it hold may still have
// the lock, and to ask for it then would put this thread to sleep.
template <class Condition>
std::unique_lock<std::mutex> lock_after_polling(std::mutex& mutex, const Condition& condition) {
  const auto end = std::chrono::steady_clock::now() + kPollTime;
  do {
    if (condition() && mutex.try_lock()) return {mutex, std::adopt_lock};
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
  } while (std::chrono::steady_clock::now() < end);
  return std::unique_lock<std::mutex>(mutex);
}

// Rises in the child of each fork(). A process id would not do: a descendant can get it again.
std::atomic<std::uint64_t> forks{0};

std::uint64_t start_counting_forks() {
  [[maybe_unused]] static const bool counting = [] {
    if (pthread_atfork(nullptr, nullptr, [] { ++forks; }) != 0) throw std::bad_alloc();
    return true;
  }();
  return forks;
}

// A new thread inherits the mask. Faults stay open, so that they reach a host's crash handler.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int fault : {SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP}) {
      sigdelset(&blocked, fault);
    }
    pthread_sigmask(SIG_BLOCK, &blocked, &saved_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &saved_, nullptr); }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;

 private:
  sigset_t saved_{};
};

}  // namespace

// Lives on the caller's stack.
struct Pool::Job {
  std::size_t parts;
  const void* function;
  Call call;
  std::fenv_t mode{};
  std::atomic<std::size_t> next{0};

  void take_parts() {
    for (std::size_t part = next++; part < parts; part = next++) call(function, part);
  }
};

class Pool::Crew {
 public:
  ~Crew() {
    announce([&] { stopping_ = true; });
    for (std::thread& worker : workers_) worker.join();
  }

  void start(std::size_t workers) {
    const SignalsBlocked blocked;
    while (workers_.size() < workers) workers_.emplace_back([this] { serve(); });
  }

  bool left_behind() const { return forks != forks_at_start_; }

  std::atomic<std::chrono::steady_clock::time_point> last_use{};

  // Returns false, with nothing done, if the workers cannot help. The caller waits only for those
  // that have joined in, so one that wakes late delays nobody.
  bool share(Job& job) {
    if (left_behind() || busy_.exchange(true)) return false;
    std::fegetenv(&job.mode);
    announce([&] { job_ = &job; });
    job.take_parts();
    const auto alone = [&] { return helpers_ == 0; };
    {
      std::unique_lock<std::mutex> lock = lock_after_polling(mutex_, alone);
      job_ = nullptr;
      finished_.wait(lock, alone);
    }
    busy_ = false;
    return true;
  }

 private:
  template <class Change>
  void announce(const Change& change) {
    {
      const std::lock_guard<std::mutex> lock(mutex_);
      change();
      ++announcements_;
    }
    announced_.notify_all();
  }

  void serve() {
    for (std::uint64_t seen = 0;;) {
      const auto news = [&] { return announcements_ != seen; };
      std::unique_lock<std::mutex> lock = lock_after_polling(mutex_, news);
      announced_.wait(lock, news);
      seen = announcements_;
      if (stopping_) return;
      Job* const job = job_;
      if (job == nullptr) continue;
      ++helpers_;
      lock.unlock();
      std::fesetenv(&job->mode);
      job->take_parts();
      lock.lock();
      const bool last = --helpers_ == 0;
      lock.unlock();
      if (last) finished_.notify_one();
    }
  }

  const std::uint64_t forks_at_start_ = start_counting_forks();
  std::vector<std::thread> workers_;
  std::atomic<bool> busy_{false};

  std::mutex mutex_;  // Held for every change below. The atomics are also polled without it.
  std::condition_variable announced_, finished_;
  std::atomic<std::uint64_t> announcements_{0};
  std::atomic<std::size_t> helpers_{0};  // Workers that may still touch the job.
  Job* job_ = nullptr;
  bool stopping_ = false;
};

Pool::Pool(std::size_t threads) : threads_(threads) {
  if (threads > kMaxThreads) {
    throw Error(OURO_ERROR_ARGUMENT, "threads is " + std::to_string(threads) +
                                         ", above the limit of " + std::to_string(kMaxThreads) +
                                         "; more than one for each core gains nothing");
  }
  if (threads <= 1) return;
  crew_ = std::make_unique<Crew>();
  try {
    crew_->start(threads - 1);
  } catch (const std::system_error& error) {
    throw Error(OURO_ERROR_UNSUPPORTED, "the system would not start " + std::to_string(threads) +
                                            " threads (" + error.what() + "); ask for fewer");
  }
}

Pool::~Pool() {
  // After fork() there is nobody to join, and the lock may be held for good. The crew is leaked.
  if (crew_ && crew_->left_behind()) {
    [[maybe_unused]] const Crew* const leaked = crew_.release();
  }
}

bool Pool::was_just_used() const noexcept {
  return std::chrono::steady_clock::now() < crew_->last_use.load() + kPollTime;
}

void Pool::note_use() const noexcept { crew_->last_use = std::chrono::steady_clock::now(); }

void Pool::run_erased(std::size_t parts, const void* function, Call call) const noexcept {
  Job job{parts, function, call};
  if (parts < 2 || !crew_ || !crew_->share(job)) job.take_parts();
}

}  // namespace ouro
