// Counts under many threads. It runs under ThreadSanitizer too.
#include <atomic>
#include <cstring>
#include <thread>
#include <vector>

#include "expect.h"
#include "ouroboros.hpp"
#include "small_bundles.h"

namespace {

ouroboros::Model example() {
  std::size_t size = 0;
  const char* bytes = example_bundle("0", &size);
  ouroboros::Options options;
  options.clamp = 1;
  return ouroboros::Model::load_memory({bytes, size}, options);
}

bool are(const ouro_counts& counts, std::uint64_t answered, std::uint64_t clamped,
         std::uint64_t refused) {
  return counts.answered == answered && counts.clamped == clamped && counts.refused == refused;
}

// More threads at once than there are stripes, and then others in their places.
void test_no_row_is_lost() {
  constexpr std::uint64_t kThreads = 100, kWaves = 2, kRounds = 200,
                          kAll = kThreads * kWaves * kRounds;
  const ouroboros::Model model = example();
  std::atomic<int> wrong{0};
  for (std::uint64_t wave = 0; wave < kWaves; ++wave) {
    std::vector<std::thread> threads;
    for (std::uint64_t k = 0; k < kThreads; ++k) {
      threads.emplace_back([&] {
        const float inside[] = {0.5F, 1}, outside[] = {3000, 1}, fraction[] = {3000, 0.5F};
        float y = 0;
        for (std::uint64_t round = 0; round < kRounds; ++round) {
          wrong += model.infer(inside, &y) != OURO_OK || model.infer(outside, &y) != OURO_OK ||
                   model.infer(fraction, &y) != OURO_ERROR_FRACTION;
        }
      });
    }
    EXPECT(model.counts().answered <= 2 * kAll);
    for (std::thread& thread : threads) thread.join();
  }
  EXPECT(wrong == 0);
  EXPECT(are(model.counts(), 2 * kAll, kAll, kAll));
  EXPECT(are(model.counts(0), 2 * kAll, kAll, 0));
  EXPECT(are(model.counts(1), 2 * kAll, 0, kAll));
  EXPECT(are(model.counts(2), 0, 0, 0) && are(ouro_counts_of(nullptr), 0, 0, 0));
}

void test_a_batch_goes_on() {
  const ouroboros::Model model = example();
  const float rows[] = {0, 0.5F, 1, 1, 0, 0.5F};
  float y[] = {-1, -1, -1};
  ouro_status statuses[3];
  EXPECT(model.infer_each(rows, 3, y, statuses) == OURO_ERROR_FRACTION);
  EXPECT(statuses[1] == OURO_OK && statuses[2] == OURO_ERROR_FRACTION);
  EXPECT(y[0] == -1 && y[1] == 4 && y[2] == -1);
  EXPECT(model.infer_each(rows + 2, 1, y, statuses) == OURO_OK);
  EXPECT(model.infer_each(rows, 0, nullptr, nullptr) == OURO_OK);
  EXPECT(model.infer_each(rows, 3, y, nullptr) == OURO_ERROR_ARGUMENT);
  EXPECT(model.infer_each(rows, 3, nullptr, statuses) == OURO_ERROR_ARGUMENT);
  EXPECT(statuses[2] == OURO_ERROR_ARGUMENT);
  EXPECT(std::strlen(model.digest()) == 64 && model.notes() != nullptr);
}

}  // namespace

int main() try {
  test_no_row_is_lost();
  test_a_batch_goes_on();
  return verdict();
} catch (const ouroboros::Error&) {
  return EXIT_FAILURE;
}
