// Chooses the neuron to split, by trying both sides of several. Those are the ones whose lines lose
// most, weighed by how well that foretold their gain when they were last tried.
#pragma once

#include <cstddef>
#include <vector>

#include "ascents.h"

namespace search {

constexpr std::size_t kOffers =
    8;  // Neurons to try, as a rule. Their sides fill the widest vector.

// A bound on a region, and the splits that may improve it.
struct Prospect {
  Guess guess;
  double value = kMinusInfinity;
  std::vector<NeuronSplit> offers;  // The lower and then the upper side of each neuron.
  Floats losses;                    // For each of those neurons.
  Floats merit;  // For each neuron, or empty: its gain for its loss, where 1 is the average.
};

class Splitter {
 public:
  explicit Splitter(Relaxation& relaxation) : relaxation_(relaxation), ascents_(relaxation) {}

  Ascents& ascents() { return ascents_; }

  // With offers for that many neurons. It takes the trial's guess.
  Prospect prospect_of(Trial& trial, std::size_t neurons, const Floats& merit = {});

  // Tries each offer, and updates the merits. Returns the place in `trials` of the lower side of
  // the best neuron. A gain beyond `effort.enough` does not count.
  std::size_t split(const Target& target, Prospect& whole, const Effort& effort);
  std::vector<Trial>& trials() { return trials_; }

 private:
  Relaxation& relaxation_;
  Ascents ascents_;
  std::vector<Trial> trials_;
};

}  // namespace search
