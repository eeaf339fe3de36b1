// Spreads a batch over a pool, and keeps the rule that nothing is written past the first bad row.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>

#include "infer/pool.h"

namespace ouro {

// A batch of fewer parts stays with the caller.
constexpr std::size_t kMinSharedParts = 6;
// Each claim moves cache lines between cores, so all but the last few take several parts.
constexpr std::size_t kPartsInARun = 4;

struct Sharing {
  // `quick_rows` take about 3 microseconds, which is short enough for the threads to end together.
  Sharing(std::size_t quick_rows, std::size_t multiple)
      : part_rows((quick_rows / multiple + 1) * multiple), waking_rows(24 * quick_rows) {}

  bool is_worthwhile(const Pool& pool, std::size_t rows) const noexcept {
    return pool.has_workers() && rows >= kMinSharedParts * part_rows;
  }

  std::size_t part_rows;
  // A batch of fewer would be over before a worker has woken. It is shared only if it follows close
  // upon another, so that the workers are awake, or will be for the next.
  std::size_t waking_rows;
};

// Answers the rows before the first one that the guard refuses, and returns their number.
//
// Both functions take (first row, count), return how many of those rows pass before one fails, and
// may run on several threads at once. `answer` also writes the outputs of those that pass, and
// `admit` writes nothing.
//
// A part may write only when every earlier row is known to pass. It does not wait for the owners of
// those rows: it tests whatever they have not yet reported, which is usually nothing.
template <class Admit, class Answer>
std::size_t share_rows(const Pool& pool, std::size_t rows, const Sharing& sharing,
                       const Admit& admit, const Answer& answer) noexcept {
  if (!sharing.is_worthwhile(pool, rows)) return answer(0, rows);
  if (rows < sharing.waking_rows && !pool.was_just_used()) {
    const std::size_t answered = answer(0, rows);
    pool.note_use();
    return answered;
  }
  std::atomic<std::size_t> admitted{0};  // Every row before this one passes.
  std::atomic<std::size_t> stop{rows};   // The first bad row, once it has been found.
  const std::size_t part_rows = sharing.part_rows, parts = (rows + part_rows - 1) / part_rows;
  const std::size_t runs = (parts - std::min(parts, 2 * pool.threads())) / kPartsInARun;
  const auto start_of = [&](std::size_t claim) {
    return (claim + std::min(claim, runs) * (kPartsInARun - 1)) * part_rows;
  };
  pool.run(parts - runs * (kPartsInARun - 1), [&](std::size_t claim) {
    const std::size_t first = start_of(claim);
    std::size_t end = std::min(start_of(claim + 1), stop.load());
    if (std::size_t known = admitted; known < end) {
      const std::size_t good = known + admit(known, end - known);
      if (good < end) stop = end = good;
      while (known < good && !admitted.compare_exchange_weak(known, good)) {
      }
    }
    if (first < end) answer(first, end - first);
  });
  pool.note_use();
  return stop;
}

}  // namespace ouro
