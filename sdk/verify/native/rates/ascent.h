// Finds the hints of a bound on a rate, by ascent in float32.
//
// An open neuron has a gate G from 0 to 1, and passes on G t of its rate t. Three things bound it:
// - Two planes lie under G t over the range of t. A share of its multiple goes to each.
// - The gate must be open as far as its value is above its bend, and likewise shut. Each of the two
//   has a multiplier, which moves a cost from the gate to the linear bound on the values.
// - In the first two layers, what the planes leave is a quadratic form in the gates. Its
//   semidefinite relaxation gives each gate a spread, a short vector of length sqrt(G (1 - G)).
//   Each layer in turn takes the best gates and spreads for those of the other. The curvatures at
//   the end are the weights of the squares.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "rates/bound.h"
#include "rates/lanes.h"

namespace search::rates {

constexpr std::size_t kSpreads = 4;

// For a block of neurons: where an ascent starts, and ends.
struct Start {
  Lanes low_plane, high_plane;  // Their shares.
  Lanes opening, shutting;      // The gate's two multipliers.
  Lanes under;                  // The slope of the line under its value, from 0 to 1.
  Lanes split;                  // The multiplier of its split.
  Lanes gate, spread[kSpreads];
  Lanes point;  // For a block of inputs.
};
using Starts = std::vector<Start>;

// For each neuron: 1 if its last split has kept the upper part, -1 if the lower, and otherwise 0.
using Sides = std::vector<std::int16_t>;

class Ascent {
 public:
  // All that it finds is in units of `scale`, which should be about the spread of the rate.
  Ascent(const Layout& layout, const Relaxation& relaxation, RateBound& bound, double scale);

  Starts first_starts() const;

  // For the region that `bound` has entered. Returns a bound that `hints` reach, if that is at
  // least the goal; and otherwise an estimate of the best there is, which is below the goal.
  double improve(const Sides& sides, Starts& starts, double goal, int steps);

  const Multiples& hints() const { return hints_; }

  // These are about the last ascent: a centred point near which the bound is least, and for each
  // slot what the bound may gain if its gate, or its move, were known.
  Numbers point() const;
  const Floats& losses();

 private:
  static constexpr std::size_t kChannels = 2 + kSpreads;  // A value, its rate, and its spreads.
  struct Signals {
    Lanes at[kChannels];
  };

  // Each sum is measured from its bend, if it has just one inside its range. Its value is offset +
  // base z + curved H, where H is between two lines, and its slope is gate + span G.
  struct Block {
    Lanes bias, offset, base, curved, under, free, under_at, over, over_at;
    Lanes gate, span, rate_low, rate_high, is_open;
    Lanes per_high, per_low;     // 1 over the distance from the bend to each end; or 0.
    Lanes side, end, per_width;  // Of its split.
    Start now;
    Signals multiples, passed;  // Of its value, and of its sum.
    Signals sums, values;
    Lanes on_curved, curvature;
    Moments low_plane, high_plane, opening, shutting, slope, split;
  };
  enum class Role : std::uint8_t { kSteady, kPlanes, kCentred, kSquared };

  void prepare(const Sides& sides, const Starts& starts);
  float backwards();
  void forwards(float pace, float blend);
  template <Role kRole>
  static void pass_back(Block& block, float raised, Lanes& total);
  template <Role kRole>
  static void pass_on(Block& block, float raised, float pace);
  template <std::size_t kFirst, std::size_t kCount>
  void carry(const Floats& matrix, const Rows& rows, std::size_t first_row, Signals Block::*from,
             std::size_t first, std::size_t end, Signals Block::*to, bool adds);
  void settle(float room);
  double try_hints();

  const Layout& layout_;
  const Relaxation& relaxation_;
  RateBound& bound_;
  double scale_;
  float raised_ = 1;  // The spreads are those of the quadratic form times this.
  std::vector<Block> blocks_;
  std::vector<Role> roles_;
  std::vector<Rows> live_, open_,
      read_;  // For each node: its own slots, and the live ones it reads.
  std::vector<bool> is_live_;
  Multiples hints_;
  Floats losses_;
};

}  // namespace search::rates
