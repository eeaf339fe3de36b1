// Times a malloc and its free under whichever allocator is preloaded, and prints JSON. Calls come
// through one wrapper from 64 stacks of the same height, 14 or more frames deep.
#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr unsigned kStacks = 64, kForks = 6, kFrames = 11;
constexpr std::size_t kLive = 4096;

template <class Value>
Value kept(Value value) {
  asm volatile("" : "+r"(value));
  return value;
}

// With a size of 0 it only walks the calls.
template <unsigned kLevel, unsigned kSide>
[[gnu::noinline]] void* descend(unsigned stack, std::size_t size) {
  if constexpr (kLevel == 0) {
    return kept(size != 0 ? std::malloc(size) : nullptr);  // NOLINT(clang-analyzer-unix.Malloc)
  } else if constexpr (kLevel > kForks) {
    return kept(descend<kLevel - 1, kSide>(stack, size));
  } else {
    if (stack % 2 == 0) return kept(descend<kLevel - 1, 0>(stack / 2, size));
    return kept(descend<kLevel - 1, (kLevel > 1)>(stack / 2, size));
  }
}

using Order = std::vector<unsigned>;

void* allocate(const Order& order, std::size_t turn, bool really) {
  const unsigned stack = order[turn % kLive];
  return descend<kFrames, 0>(stack, really ? 16 + 8 * stack : 0);
}

// Objects from odd stacks wait for the order to come round. The others are freed at once.
void churn(const Order& order, std::size_t turns, bool really) {
  std::vector<void*> waiting(kLive);
  for (std::size_t turn = 0; turn < turns; ++turn) {
    void* object = allocate(order, turn, really);
    if (order[turn % kLive] % 2 != 0) std::swap(object, waiting[turn % kLive]);
    if (really) std::free(object);
  }
  for (void* object : waiting) std::free(object);
}

void churn_twice(const Order& order, std::size_t turns, bool really) {
  std::thread other(churn, std::cref(order), turns, really);
  churn(order, turns, really);
  other.join();
}

// One thread allocates a batch while the other frees the last.
void hand_over(const Order& order, std::size_t turns, bool really) {
  std::vector<std::array<void*, kLive>> batches(2);
  std::atomic<std::size_t> made{0}, freed{0};
  std::thread other([&] {
    for (; freed < turns / kLive; ++freed) {
      while (made == freed) std::this_thread::yield();
      for (void* object : batches[freed % 2]) std::free(object);
    }
  });
  for (; made < turns / kLive; ++made) {
    while (made - freed == 2) std::this_thread::yield();
    for (std::size_t k = 0; k < kLive; ++k) batches[made % 2][k] = allocate(order, k, really);
  }
  other.join();
}

// The best of thirty, less the same without the allocator.
template <class Work>
double nanoseconds(Work work, const Order& order, std::size_t turns) {
  std::array<double, 2> best{1e9, 1e9};
  for (unsigned round = 0; round < 60; ++round) {
    const auto began = std::chrono::steady_clock::now();
    work(order, turns, round % 2 != 0);
    const std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - began;
    best[round % 2] = std::min(best[round % 2], took.count() / static_cast<double>(turns));
  }
  return best[1] - best[0];
}

}  // namespace

int main(int count, char** words) {
  const std::size_t turns = count > 1 ? std::stoul(words[1]) : 100 * kLive;
  Order in_turn(kLive), shuffled(kLive);
  std::mt19937 random(0);
  for (unsigned k = 0; k < kLive; ++k) {
    in_turn[k] = k % kStacks;
    shuffled[k] = static_cast<unsigned>(random() % kStacks);
  }
  std::printf("{\"stacks in turn\": %f, ", nanoseconds(churn, in_turn, turns));
  std::printf("\"at random\": %f, ", nanoseconds(churn, shuffled, turns));
  std::printf("\"two threads\": %f, ", nanoseconds(churn_twice, in_turn, turns));
  std::printf("\"freed by another\": %f}\n", nanoseconds(hand_over, in_turn, turns));
}
