// What a network sees of a box of the user's values.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "bundle/bundle.h"
#include "check/box.h"
#include "check/work.h"

namespace ouro {

class Encoding {
 public:
  Encoding(const Bundle& bundle, Work& work);

  // For a joint graph, which takes those numbers in the place of missing values.
  Encoding(std::vector<double> stand_ins, Work& work);

  bool exists() const { return !encoder_.empty(); }

  // A box that holds the features of every point of `box`. With no encoder, that is `box` itself.
  // It lasts until the next call.
  const Box& seen(const Box& box);

  // The features of an input, each with kRises and kFalls (node.h) for the ways that it may move,
  // as the input goes in `direction` from one present value of `side` to another.
  using Moves = std::vector<std::pair<std::size_t, unsigned>>;
  Moves moves(std::size_t input, const Interval& side, double direction) const;

  // The same for any change inside `box`, also to or from a missing value.
  Moves changes(std::size_t input, const Box& box);

 private:
  std::pair<Place, Place> places(std::size_t input, const Interval& side) const;

  const Encoder& encoder_;
  std::vector<double> tops_, stand_ins_;
  std::vector<std::size_t> first_;  // Of each input's features.
  Work& work_;
  Box features_;
};

}  // namespace ouro
