// Confirms the claims of a spec over the region that `replay.bounds` describes.
#pragma once

#include <cstddef>
#include <vector>

#include "check/exact.h"
#include "check/replay.h"

namespace ouro {

class Claims {
 public:
  Claims(const Spec& spec, Replay& replay);

  std::size_t size() const { return clauses_.size(); }

  // From here on the claims are those for this box of the spec. They differ only in a table.
  void select(std::size_t box);

  // From here on the clause's first claim has this bound.
  void set_bound(std::size_t clause, double bound) {
    clauses_[clause].front().bound = {bound, bound};
  }

  // Throws unless the clause holds. It takes a multiplier for each of its claims if it has several,
  // and then, if `hinted`, hints for neurons.
  void confirm(std::size_t clause, bool hinted);

  // For many boxes in one region: first a line for each claim, and then each box on its own.
  void draw_lines();
  bool hold_on(const Box& box) const;

 private:
  struct Enclosed {  // A Claim, with its decimals between doubles.
    Terms terms;
    Interval bound;
    bool strict = false;
    Line line;

    bool follows_from(double least) const {
      return strict ? least > bound.high : least >= bound.high;
    }
  };

  bool holds_by_intervals(const Enclosed& claim) const;
  bool holds_exactly(std::size_t clause) const;
  double add_terms(const Enclosed& claim, double multiplier, std::vector<double>& sum) const;

  const Spec& spec_;
  Replay& replay_;
  std::vector<std::vector<Enclosed>> clauses_;
};

// By the next tree, with nothing known beforehand.
void check_claims_on(const Box& root, Claims& claims, Replay& replay);

}  // namespace ouro
