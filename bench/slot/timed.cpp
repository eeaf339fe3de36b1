// slot BUNDLE: nanoseconds a row through a model, a slot, and a model behind a reader-writer lock.
// It prints one JSON object. The bundle must admit a row of zeros.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <exception>
#include <shared_mutex>
#include <thread>
#include <vector>

#include "ouroboros.hpp"

namespace {

constexpr int kRows = 20'000;
constexpr int kRounds = 21;

double thread_nanoseconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return 1e9 * static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec);
}

// The median over the rounds of all threads, by each thread's own CPU time.
template <class Infer>
double measure(const ouroboros::Model& model, std::size_t threads, Infer infer) {
  std::vector<double> times(threads * kRounds);
  std::vector<std::thread> readers;
  for (std::size_t t = 0; t < threads; ++t) {
    readers.emplace_back([&, t] {
      // With room to spare, so that two threads' buffers share no cache line.
      std::vector<float> in(model.input_count() + 64), out(model.output_count() + 64);
      for (std::size_t round = 0; round < kRounds; ++round) {
        const double start = thread_nanoseconds();
        for (int row = 0; row < kRows; ++row) {
          if (infer(in.data(), out.data()) != OURO_OK) std::abort();
        }
        times[t * kRounds + round] = (thread_nanoseconds() - start) / kRows;
      }
    });
  }
  for (std::thread& reader : readers) reader.join();
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

}  // namespace

int main(int count, char** words) try {
  if (count != 2) return EXIT_FAILURE;
  const auto model = ouroboros::Model::load(words[1]);
  auto slot = ouroboros::Slot::load(words[1]);
  std::shared_mutex mutex;
  const auto direct = [&](const float* in, float* out) { return model.infer(in, out); };
  const auto slotted = [&](const float* in, float* out) { return slot.infer(in, out); };
  const auto locked = [&](const float* in, float* out) {
    const std::shared_lock lock(mutex);
    return model.infer(in, out);
  };
  const auto print = [&](const char* start, auto infer) {
    const double one = measure(model, 1, infer), two = measure(model, 2, infer);
    std::printf("%s: [%g, %g]", start, one, two);
  };
  print(R"({"ouro_infer")", direct);
  print(R"(, "behind std::shared_mutex")", locked);
  print(R"(, "ouro_slot_infer")", slotted);

  std::atomic<bool> done{false};
  std::thread writer([&] {
    while (!done) {
      if (ouro_slot_replace(slot.get(), words[1], nullptr) != OURO_OK) std::abort();
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  });
  print(R"(, "ouro_slot_infer, replaced every 10 ms")", slotted);
  done = true;
  writer.join();
  std::puts("}");
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return EXIT_FAILURE;
}
