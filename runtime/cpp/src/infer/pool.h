// Threads that help a caller through the parts of one job.
#pragma once

#include <cstddef>
#include <memory>

namespace ouro {

constexpr std::size_t kMaxThreads = 256;

// Any number of threads may share a pool. Its workers sleep between jobs, and leave the process's
// signals to the host's own threads.
class Pool {
 public:
  // `threads` counts the caller, so 0 and 1 start none. Throws Error: OURO_ERROR_ARGUMENT above
  // kMaxThreads, OURO_ERROR_UNSUPPORTED if the system will not start that many.
  explicit Pool(std::size_t threads);
  ~Pool();
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  bool has_workers() const noexcept { return crew_ != nullptr; }
  std::size_t threads() const noexcept { return threads_; }

  // Whether `note_use` was called within the time for which workers poll. Both need workers.
  bool was_just_used() const noexcept;
  void note_use() const noexcept;

  // Calls `function(part)` once for each part below `parts`, in the caller's floating-point mode,
  // and returns when all have ended. Parts start in order. `function` must not throw.
  //
  // It allocates nothing. The caller does all the parts itself if the workers are busy with
  // another job, or were left behind by fork().
  template <class Function>
  void run(std::size_t parts, const Function& function) const noexcept {
    run_erased(parts, &function, [](const void* erased, std::size_t part) {
      (*static_cast<const Function*>(erased))(part);
    });
  }

 private:
  using Call = void (*)(const void* function, std::size_t part);
  struct Job;
  class Crew;

  void run_erased(std::size_t parts, const void* function, Call call) const noexcept;

  std::size_t threads_;
  std::unique_ptr<Crew> crew_;
};

}  // namespace ouro
