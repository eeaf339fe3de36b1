// Branch and bound for reachability. It goes depth first, so it writes its certificate as it goes
// (see reachability.cpp in the checker). What it does with a branch depends on that branch alone,
// so a proof is the same however its branches were shared out in time or among threads.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "attack.h"
#include "claims.h"
#include "dual.h"
#include "relaxation.h"

namespace search {

// A region, and the clauses that are still to prove on it.
struct Branch {
  Numbers low, high;
  std::size_t set = 0;
  std::vector<std::size_t> goal;  // Clauses, by their place in the set.
  bool by_neurons = false;        // Split those, and not inputs.
  Neurons neurons;                // What is known; nothing at a root.
  Guess guess;
  int depth = 0;
  double share = 1;            // Of the root, if each split halves it.
  double margin = -kInfinity;  // The least seen at a point nearby. Low ones may hold a witness.

  std::size_t bytes() const;
};

// A certificate with gaps, for the branches that there was no time for.
struct Fragment {
  struct Gap {
    std::array<std::size_t, 3> at;  // In `nodes`, `cuts` and `hints`.
    Branch branch;
  };

  std::vector<std::int32_t> nodes;
  Numbers cuts;
  Floats hints;
  std::vector<Gap> gaps;
  double proved = 0;            // The share of the root.
  std::optional<Branch> stuck;  // A branch that no splitting will prove.
  Suspect suspect;
};

// One thread's tools.
class Prover {
 public:
  Prover(const Network& network, const ClaimTable& table, std::vector<bool> whole);

  // Takes no new branch after that many seconds.
  Fragment run(Branch branch, double seconds);

  // Descends from a few random points for each clause of the goal, as far as time allows.
  Suspect attack(const Branch& branch, double seconds, unsigned seed);

 private:
  void prove(Branch branch);
  void by_inputs(Branch& branch);
  void prepare_for_neurons(Branch& branch);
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
  void tighten();
  std::optional<std::size_t> choose_neuron(const Branch& branch, std::array<Guess, 2>& guesses);
  void write_hints(const Hints& hints);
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
  Attack attack_;
  std::vector<Attempt> attempts_;  // For the clauses of the goal.
  Attempt trial_;
  Fragment out_;
  Clock::time_point pause_;
  bool started_ = false;
};

// The steps of a certificate.
constexpr std::int32_t kLeaf = -1, kRefresh = -3, kTighten = -4, kCase = -5, kSplitNeuron = -6,
                       kHintedLeaf = -7;
constexpr int kMaxDepth = 512;

}  // namespace search
