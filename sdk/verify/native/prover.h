// Branch and bound for reachability. It goes depth first, so it writes its certificate as it goes
// (see reachability.cpp in the checker). What it does with a branch depends on that branch alone,
// so a proof is the same however its branches were shared out in time or among threads.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "attack.h"
#include "claims.h"
#include "dual.h"
#include "relaxation.h"
#include "splitting.h"
#include "steps.h"
#include "tightening.h"

namespace search {

// One pass of tightening over all open neurons, at a root.
struct Round {
  double splits = 0;                     // For an end of a range in the earliest stage.
  double least_before = kMinusInfinity;  // The bound on the claim.
  std::size_t next = 0;                  // The neuron that it has come to.
  std::size_t steps = 0;                 // That it has written.
  double work = 0;                       // As a number of splits for the claim.
};

// A region, and the clauses that are still to prove on it.
struct Branch {
  Numbers low, high;
  std::size_t set = 0;
  std::vector<std::size_t> goal;  // Clauses, by their place in the set.
  bool by_neurons = false;        // Split those, and not inputs.
  bool may_choose = false;        // To split inputs after all.
  Neurons neurons;                // What is known; nothing at a root.
  Prospect prospect;              // Without `by_neurons`, only its guess.
  std::optional<Round> round;
  int depth = 0;
  double share = 1;            // Of the root, if each split halves it.
  double margin = -kInfinity;  // The least seen at a point nearby. Low ones may hold a witness.

  std::size_t bytes() const;
};

// A certificate with gaps, for the branches that there was no time for.
struct Fragment : Steps {
  struct Gap {
    std::array<std::size_t, 3> at;  // In `nodes`, `cuts` and `hints`.
    Branch branch;
  };

  std::vector<Gap> gaps;
  double proved = 0;            // The share of the root.
  std::optional<Branch> stuck;  // A branch that no splitting will prove.
  Suspect suspect;
};

// One thread's tools.
class Prover {
 public:
  Prover(const Network& network, const ClaimTable& table, std::vector<bool> whole);

  // Takes no new branch after that many seconds. Only a root uses more than this thread.
  Fragment run(Branch branch, double seconds, std::size_t threads);

  // Descends from a few random points for each clause of the goal, as far as time allows.
  Suspect attack(const Branch& branch, double seconds, unsigned seed);

 private:
  void prove(Branch branch);
  void by_inputs(Branch& branch);
  void begin_rounds(Branch& branch);
  void go_on_with_round(Branch& branch);
  void by_neurons(Branch& branch);

  bool refresh(Branch& branch);
  bool close_clauses(Branch& branch, const Effort& effort, bool just_refreshed);
  void improve(std::size_t clause, const Effort& effort, Guess& guess, Attempt& attempt);
  void try_corner(Branch& branch, std::size_t clause, const Line& line);
  bool hopeless(const Branch& branch, std::size_t k);
  void score_sides(std::size_t clause, Numbers& gain) const;
  bool trim(Branch& branch, Numbers& gain);
  void split_input(Branch& branch, const Numbers& gain);
  bool can_split(const Branch& branch, std::size_t input) const;
  void tighten(Branch& branch);
  bool is_worth_another(const Branch& branch, std::size_t worst);
  bool close_leaf(std::size_t clause, const Guess& guess);
  void keep_to_open_sides(std::size_t clause, const std::vector<NeuronSplit>& offers,
                          std::size_t lower);
  void write_attempt(const Attempt& attempt, bool hinted);
  void give_up(Branch& branch);

  std::size_t clause_of(const Branch& branch, std::size_t k) const {
    return table_.set_start[branch.set] + branch.goal[k];
  }

  const Network& network_;
  const ClaimTable& table_;
  std::vector<bool> whole_;
  Relaxation relaxation_;
  ClaimJudge judge_;
  Dual dual_;
  Splitter splitter_;
  std::vector<std::unique_ptr<Tightener>> tighteners_;
  Attack attack_;
  std::vector<Attempt> attempts_;  // For the clauses of the goal.
  Attempt trial_;
  Fragment out_;
  Clock::time_point pause_;
  double turn_ = 0;  // In seconds.
  std::size_t threads_ = 1;
  bool started_ = false;
};

}  // namespace search
