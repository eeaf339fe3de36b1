// A slope tree, as it grows. Threads take open branches from one stack, the newest first.
#pragma once

#include <array>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "rates/brancher.h"

namespace search::rates {

class SlopeTree {
 public:
  // To show that on a box, the sum of factor * output falls by at most `most_fall`, if the centred
  // inputs change by a point of `move` times a number from 0 to 1. Nothing, if the network or its
  // ranges do not suit. The network must outlive the tree.
  static std::unique_ptr<SlopeTree> make(const Network& network, Numbers low, Numbers high,
                                         Numbers factors, Move move, double most_fall);

  // Goes on until it has taken about that many branches in all, or for that many seconds. It also
  // stops at each point whose rate is below the goal, and lowers the goal to look for a worse one.
  void grow(std::size_t branches, double seconds, std::size_t threads);

  bool is_open() const { return !open_.empty(); }
  bool has_failed() const { return has_failed_; }  // Then it will be no proof.
  std::size_t branches() const { return taken_; }
  Numbers take_suspect() { return std::exchange(suspect_, {}); }  // In the user's units; or empty.
  Steps take_proof();

 private:
  struct Node {
    Steps steps;
    std::array<Node*, 2> parts{};
  };

  SlopeTree(Task task, Branch root);
  void work(Brancher& brancher, std::size_t branches, Clock::time_point end);
  void record(Node& node, Outcome outcome);

  Task task_;
  Numbers low_, high_, centred_low_;
  std::vector<std::unique_ptr<Brancher>> branchers_;
  std::mutex mutex_;  // For all below.
  std::condition_variable changed_;
  std::deque<Node> nodes_;
  std::vector<std::pair<Node*, Branch>> open_;
  std::size_t taken_ = 0, busy_ = 0, bytes_ = 0;
  double goal_;
  bool has_failed_ = false;
  Numbers suspect_;
  std::exception_ptr error_;
};

}  // namespace search::rates
