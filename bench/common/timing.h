// Timing for the native benchmarks. A program lists its measures, lets them take turns, and prints
// one JSON object:
//
//   std::vector<timing::Measure> measures;
//   timing::add_row_measures(measures, "ours", rows, [&](size_t row) { return answer(row); });
//   measures.push_back(timing::pieces("ours batch", 4, 1024, [&](size_t k) { answer_batch(k); }));
//   timing::take_turns(measures, 2.0);
//   timing::print_json(measures);
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace timing {

using Clock = std::chrono::steady_clock;
using Samples = std::vector<double>;  // In nanoseconds.

struct Measure {
  std::string name;
  std::function<void(Samples&)> round;  // Adds one sample or more.
  Samples samples{};
};

// A round calls `work(piece)` for each piece below `count`. Each call is a sample: its time,
// divided by the number of `things` that it does. Short samples are less often interrupted.
template <class Work>
Measure pieces(std::string name, std::size_t count, std::size_t things, Work work) {
  return {std::move(name), [=](Samples& samples) {
            for (std::size_t piece = 0; piece < count; ++piece) {
              const Clock::time_point start = Clock::now();
              work(piece);
              const std::chrono::duration<double, std::nano> time = Clock::now() - start;
              samples.push_back(time.count() / static_cast<double>(things));
            }
          }};
}

// What the clock adds to each sample.
inline Measure clock_alone() {
  return pieces("clock", 1000, 1, [](std::size_t) {});
}

// The mean latency of 256 calls, with no clock between them. Each row's index depends on the number
// that the call before it returned, so the CPU cannot overlap the two.
template <class Call>
Measure chained(std::string name, std::size_t rows, Call call) {
  constexpr std::size_t kCalls = 256;
  return pieces(std::move(name), rows / kCalls, kCalls, [=](std::size_t piece) {
    volatile std::uint32_t opaque_zero = 0;
    const std::uint32_t zero = opaque_zero;
    std::uint32_t previous = 0;
    for (std::size_t row = piece * kCalls; row < (piece + 1) * kCalls; ++row) {
      const auto answer = call(row + (previous & zero));
      static_assert(sizeof answer >= sizeof previous);
      std::memcpy(&previous, &answer, sizeof previous);
    }
    opaque_zero = previous;  // Or the compiler drops a call that it can see into.
  });
}

// Adds "NAME call" and "NAME chained". `call(row)` answers one row, and returns one of its outputs.
// There are at least 256 rows.
template <class Call>
void add_row_measures(std::vector<Measure>& measures, const std::string& name, std::size_t rows,
                      Call call) {
  measures.push_back(pieces(name + " call", rows, 1, call));
  measures.push_back(chained(name + " chained", rows, call));
}

// Taking turns lets a busy spell hit every side. The first round only warms up.
inline void take_turns(std::vector<Measure>& measures, double seconds) {
  constexpr std::size_t kMinRounds = 5;
  for (Measure& measure : measures) {
    measure.round(measure.samples);
    measure.samples.clear();
  }
  const auto end = Clock::now() + std::chrono::duration<double>(seconds);
  for (std::size_t round = 0; round < kMinRounds || Clock::now() < end; ++round) {
    for (Measure& measure : measures) measure.round(measure.samples);
  }
}

// {"NAME": {"best": ns, "p50": ns, "p99": ns}, ...}
inline void print_json(std::vector<Measure>& measures) {
  const char* before = "{";
  for (Measure& measure : measures) {
    Samples& samples = measure.samples;
    std::sort(samples.begin(), samples.end());
    std::printf(R"(%s"%s": {"best": %.6g, "p50": %.6g, "p99": %.6g})", before, measure.name.c_str(),
                samples.front(), samples[samples.size() / 2], samples[samples.size() * 99 / 100]);
    before = ",\n ";
  }
  std::printf("}\n");
}

}  // namespace timing
