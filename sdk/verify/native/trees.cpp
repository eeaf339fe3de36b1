#include "trees.h"

namespace search {
namespace {

constexpr std::size_t kMostDepth = 64;

}  // namespace

Tree::Tree(Splitter& splitter, Trial& root) : splitter_(splitter), target_(root.target) {
  add(root, {});
}

void Tree::add(Trial& trial, const Floats& merit) {
  leaves_.emplace(-trial.value, twigs_.size());
  twigs_.push_back({splitter_.prospect_of(trial, kOffers, merit)});
}

void Tree::grow(std::size_t splits, double enough, const Network& network) {
  while (twigs_.size() / 2 < splits && least() <= enough && !network.out_of_time()) {
    Twig& worst = twigs_[leaves_.top().second];
    if (worst.prospect.offers.empty() || worst.prospect.guess.splits.size() >= kMostDepth) return;
    leaves_.pop();
    Prospect whole = std::move(worst.prospect);
    const std::size_t lower = splitter_.split(target_, whole, {5, 0.3F, kInfinity});
    worst = {{}, whole.offers[lower], twigs_.size()};
    for (const std::size_t side : {lower, lower + 1}) add(splitter_.trials()[side], whole.merit);
  }
}

}  // namespace search
