#include "counters.h"

#include <new>
#include <thread>

#include "infer/plan.h"

namespace ouro {
namespace {

constexpr std::size_t kApart = 128;  // Bytes: two cache lines, since CPUs fetch them in pairs.
constexpr std::size_t kProbes = 8, kSharedStripes = 16;

// At least 64 stripes, and four for each core.
unsigned stripe_bits() {
  static const unsigned cores = std::thread::hardware_concurrency();
  unsigned bits = 6;
  while (1U << bits < 4 * cores) ++bits;
  return bits;
}

}  // namespace

Counters::Counters(std::size_t inputs)
    : shift_(64 - stripe_bits()),
      owners_(std::size_t{1} << stripe_bits()),
      stride_((clamped(inputs) * sizeof *cells_ + kApart - 1) / kApart * kApart / sizeof *cells_) {
  const std::size_t bytes = (owners_.size() + kSharedStripes) * stride_ * sizeof *cells_;
  std::size_t room = bytes + kApart;
  memory_.reset(std::calloc(room, 1));  // A large block takes memory only where it is written.
  void* start = memory_.get();
  if (start == nullptr) throw std::bad_alloc();
  cells_ = static_cast<std::uint64_t*>(std::align(kApart, bytes, start, room));
}

Counters::Stripe Counters::search(std::uintptr_t self, std::size_t place) const noexcept {
  for (std::size_t probe = 0; probe < kProbes; ++probe) {
    const std::size_t at = (place + probe) & (owners_.size() - 1);
    std::uintptr_t owner = owners_[at].load(std::memory_order_relaxed);
    if (owner == self || (owner == 0 && owners_[at].compare_exchange_strong(owner, self))) {
      return {cells_ + at * stride_, false};
    }
  }
  return {cells_ + (owners_.size() + place % kSharedStripes) * stride_, true};
}

std::uint64_t Counters::sum(std::size_t cell) const noexcept {
  std::uint64_t total = 0;
  for (std::size_t at = 0; at < owners_.size() + kSharedStripes; ++at) {
    total += __atomic_load_n(cells_ + at * stride_ + cell, __ATOMIC_RELAXED);
  }
  return total;
}

void count_clamped(const Counters& counters, std::size_t first, const unsigned* lanes,
                   std::size_t rows, unsigned* seen) noexcept {
  const Counters::Stripe own = counters.own();
  std::uint64_t more_rows = 0;
  for (std::size_t r = 0; r < rows; ++r) {
    more_rows += seen[r] == 0 && lanes[r] != 0;
    seen[r] |= lanes[r];
    for (unsigned left = lanes[r]; left != 0; left &= left - 1) {
      own.add(Counters::clamped(first + static_cast<std::size_t>(__builtin_ctz(left))));
    }
  }
  own.add(Counters::kClamped, more_rows);
}

}  // namespace ouro
