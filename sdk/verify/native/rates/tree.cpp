#include "rates/tree.h"

#include <algorithm>
#include <cmath>
#include <system_error>
#include <thread>

#if defined(__SSE2__)
#include <xmmintrin.h>
#endif

namespace search::rates {
namespace {

constexpr std::size_t kMostInputsToSplit = 6;
constexpr std::size_t kMostBytes = std::size_t{3}
                                   << 27;  // Of a proof, which is copied several times.

// The ascents' moments die away, and a subnormal number is slow. For a thread that is about to end.
void flush_subnormal_results() {
#if defined(__SSE2__)
  _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON);
#endif
}

}  // namespace

std::unique_ptr<SlopeTree> SlopeTree::make(const Network& network, Numbers low, Numbers high,
                                           Numbers factors, Move move, double most_fall) {
  Relaxation relaxation(network);
  if (!relaxation.enter(low.data(), high.data())) return {};
  std::optional<Layout> layout = Layout::of(relaxation);
  if (!layout) return {};
  Task task{std::move(*layout), std::move(factors), -most_fall};
  std::size_t varying = 0;
  for (std::size_t i = 0; i < move.size(); ++i) {
    varying += relaxation.width(i) > 1e-5 * std::max(-relaxation.low()[i], relaxation.high()[i]);
    if (move[i].low != move[i].high || move[i].low == 0) continue;
    // The checker moves an input that goes one way at the rate of 1, in its own units.
    const double unit = network.grids.empty() ? 1 : network.grids[i].step();
    task.goal = std::max(task.goal * unit / std::abs(move[i].low), -1e30);
    move[i].low = move[i].high = std::copysign(unit, move[i].low);
  }
  task.by_inputs = varying <= kMostInputsToSplit;
  RateBound bound(task.layout, relaxation, task.factors);
  bound.enter(move);
  const Range rate = bound.rate_of_output();
  task.scale = std::max({rate.high - rate.low, 1e-3 * std::abs(rate.low), 1e-15}) / 4;
  if (!(task.scale < 1e15)) return {};
  Branch root{std::move(low),       std::move(high),          std::move(move),
              relaxation.neurons(), Sides(network.neurons()), {}};
  root.box_is_new = task.by_inputs;
  return std::unique_ptr<SlopeTree>(new SlopeTree(std::move(task), std::move(root)));
}

SlopeTree::SlopeTree(Task task, Branch root)
    : task_(std::move(task)),
      low_(root.low),
      high_(root.high),
      centred_low_(low_.size()),
      goal_(task_.goal) {
  Numbers centred_high(low_.size());
  task_.layout.network->centre_box(low_.data(), high_.data(), centred_low_.data(),
                                   centred_high.data());
  open_.emplace_back(&nodes_.emplace_back(), std::move(root));
}

void SlopeTree::grow(std::size_t branches, double seconds, std::size_t threads) {
  const Clock::time_point end = after(seconds);
  threads = std::clamp<std::size_t>(threads, 1, 1 + branches / 64);
  while (branchers_.size() < threads) branchers_.push_back(std::make_unique<Brancher>(task_));
  std::vector<std::thread> running;
  running.reserve(threads);
  try {
    for (std::size_t n = 0; n < threads; ++n) {
      running.emplace_back([&, n] { work(*branchers_[n], branches, end); });
    }
  } catch (const std::system_error&) {
    if (running.empty()) throw;
  }
  for (std::thread& each : running) each.join();
  if (error_) std::rethrow_exception(error_);
}

void SlopeTree::work(Brancher& brancher, std::size_t branches, Clock::time_point end) {
  flush_subnormal_results();
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [&] { return !open_.empty() || busy_ == 0; });
    if (open_.empty() || taken_ >= branches || !suspect_.empty() || Clock::now() > end) return;
    auto [node, branch] = std::move(open_.back());
    open_.pop_back();
    ++taken_;
    ++busy_;
    const double goal = goal_;
    lock.unlock();
    try {
      Outcome outcome = brancher.take(std::move(branch), goal);
      outcome.steps.nodes.shrink_to_fit();
      lock.lock();
      record(*node, std::move(outcome));
    } catch (...) {
      if (!lock) lock.lock();
      error_ = std::current_exception();
      has_failed_ = true;
      open_.clear();
    }
    --busy_;
    changed_.notify_all();
  }
}

void SlopeTree::record(Node& node, Outcome outcome) {
  if (outcome.rate < goal_ - 1e-9 * task_.scale) {
    for (std::size_t i = suspect_.size(); i < low_.size(); ++i) {
      suspect_.push_back(std::min(low_[i] + (outcome.point[i] - centred_low_[i]), high_[i]));
    }
    goal_ = 1.25 * outcome.rate - 1e-3 * task_.scale;
    has_failed_ = true;
  }
  bytes_ += 4 * outcome.steps.nodes.size() + 8 * outcome.steps.cuts.size();
  has_failed_ = has_failed_ || outcome.is_stuck || bytes_ > kMostBytes;
  if (!has_failed_) node.steps = std::move(outcome.steps);
  if (!outcome.parts) return;
  for (const std::size_t part : {1 - outcome.harder, outcome.harder}) {
    node.parts[part] = has_failed_ ? &node : &nodes_.emplace_back();
    open_.emplace_back(node.parts[part], std::move((*outcome.parts)[part]));
  }
}

Steps SlopeTree::take_proof() {
  Steps proof;
  if (has_failed_ || is_open()) return proof;
  proof.nodes.reserve(bytes_ / 4);
  for (std::vector<Node*> next{&nodes_.front()}; !next.empty();) {
    Node& node = *next.back();
    next.pop_back();
    const Steps own = std::move(node.steps);
    proof.nodes.insert(proof.nodes.end(), own.nodes.begin(), own.nodes.end());
    proof.cuts.insert(proof.cuts.end(), own.cuts.begin(), own.cuts.end());
    if (node.parts[0] != nullptr) next.insert(next.end(), {node.parts[1], node.parts[0]});
  }
  return proof;
}

}  // namespace search::rates
