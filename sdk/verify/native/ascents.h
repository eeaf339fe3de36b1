// Many ascents of dual.h at once, one in each lane of a vector. They share a region, and differ in
// what they bound and in their splits of neurons. Each weight is loaded once for all of them, which
// makes an ascent several times cheaper.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "blocks.h"
#include "dual.h"
#include "relaxation.h"

namespace search {

struct Trial {
  Target target;
  Guess guess;       // Its splits may go beyond those that the relaxation knows.
  double value = 0;  // About the best bound that was found.
  // For each neuron: the multiple of its value in that bound, and how much its lines cost there.
  Floats weight{}, loss{};
};

class Ascents {
 public:
  explicit Ascents(Relaxation& relaxation);

  // The targets come in the order of their nodes. It leaves each guess where its bound was best.
  void improve(Trial* trials, std::size_t count, const Effort& effort);

  // What a guess chooses, for Relaxation::bound. The relaxation must keep to its splits.
  const Choice& choice(const Target& target, const Guess& guess);

  // Whether the trials for that target would run in lanes. Those take one claim, and no open neuron
  // but a ReLU, leaky or not. Anything else goes to a Dual, one trial after another.
  bool in_lanes(const Target& target) const;

 private:
  struct Steady {  // A neuron whose lines stay as they are, in every lane.
    std::uint32_t neuron;
    float under, under_at, over, over_at, bias, rounding;
  };
  struct Tuned {  // An open neuron has a slope to tune, and a split one a multiplier.
    std::uint32_t neuron;
    float leak, bias, rounding;
  };
  struct Part {  // Of one node.
    std::vector<Steady> steady;
    std::vector<Tuned> tuned;
    std::vector<char> live;
    Blocks forth, back;
    bool is_arranged = false;
  };
  template <std::size_t Bytes>
  class Batch;

  void improve_alone(Trial& trial, const Effort& effort);
  void prepare(const Trial* trials, std::size_t count, std::size_t nodes);
  void arrange(std::size_t k);

  Relaxation& relaxation_;
  const Network& network_;
  Dual dual_;
  std::vector<Part> parts_;
  std::vector<char> is_split_;  // For each neuron, in any trial.
  Rows place_;                  // For each tuned neuron, among all of those.
  std::size_t tuned_ = 0;
  Floats low_, high_, room_;
  Choice choice_;
};

}  // namespace search
