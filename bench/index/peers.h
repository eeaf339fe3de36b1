// Two learned indexes that are in no registry, written from their papers: the recursive model index
// (Kraska et al., 2018) and RadixSpline (Kipf et al., 2020). Each measures its own errors, also on
// absent keys, so that its windows are right.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace peer {

using Key = std::uint64_t;
using Keys = std::vector<Key>;
using Window = std::pair<std::size_t, std::size_t>;

inline Window around(double predicted, std::size_t error, std::size_t count) {
  const auto at = static_cast<std::size_t>(
      static_cast<std::int64_t>(std::clamp(predicted, 0.0, static_cast<double>(count))));
  return {at > error ? at - error : 0, std::min(at + error, count)};
}

// Calls `visit(key, rank)` for each distinct key, and for the key after it.
template <class Visit>
void each_step(const Keys& keys, Visit visit) {
  for (std::size_t first = 0, end = 0; first < keys.size(); first = end) {
    while (end < keys.size() && keys[end] == keys[first]) ++end;
    visit(keys[first], first);
    const Key after = keys[first] + 1;
    if (after != 0 && (end == keys.size() || after < keys[end])) visit(after, end);
  }
}

// A root that never falls, over linear leaves with an error each.
template <bool Radix>
class Rmi {
 public:
  Rmi(const Keys& keys, unsigned bits)
      : leaves_(std::size_t{1} << bits),
        count_(keys.size()),
        least_(keys.front()),
        span_(keys.back() - least_),
        scale_(static_cast<double>(leaves_.size() - 1) /
               static_cast<double>(std::max<Key>(span_, 1))) {
    while (span_ >> shift_ >= leaves_.size()) ++shift_;
    for (std::size_t leaf = 0, first = 0, end = 0; leaf < leaves_.size(); ++leaf, first = end) {
      while (end < count_ && root(keys[end]) == leaf) ++end;
      fit(leaves_[leaf], keys, first, end);
    }
  }

  Window window(Key key) const {
    const Leaf& leaf = leaves_[root(key)];
    return around(leaf.at(offset(key)), leaf.error, count_);
  }

  std::size_t bytes() const { return leaves_.size() * sizeof(Leaf); }

 private:
  struct Leaf {
    double slope = 0, intercept = 0;
    std::size_t error = 0;
    double at(Key x) const { return slope * static_cast<double>(x) + intercept; }
  };

  Key offset(Key key) const { return std::min(key - std::min(key, least_), span_); }

  std::size_t root(Key key) const {
    if (Radix) return offset(key) >> shift_;
    return static_cast<std::size_t>(
        static_cast<std::int64_t>(static_cast<double>(offset(key)) * scale_));
  }

  // Least squares. The error covers the absent keys up to the neighbours in other leaves.
  void fit(Leaf& leaf, const Keys& keys, std::size_t first, std::size_t end) const {
    leaf.intercept = static_cast<double>(first);
    if (first == end) return;
    const std::size_t from = first - (first > 0), to = std::min(end + 1, count_);
    long double mean_x = 0, moment = 0, spread = 0;
    const long double mean_y = static_cast<long double>(from + to - 1) / 2;
    for (std::size_t k = from; k < to; ++k) mean_x += offset(keys[k]);
    mean_x /= to - from;
    for (std::size_t k = from; k < to; ++k) {
      moment += (offset(keys[k]) - mean_x) * (k - mean_y);
      spread += (offset(keys[k]) - mean_x) * (offset(keys[k]) - mean_x);
    }
    leaf.slope = spread > 0 ? static_cast<double>(moment / spread) : 0;
    leaf.intercept = static_cast<double>(mean_y - leaf.slope * mean_x);
    const auto cover = [&](Key key, std::size_t rank) {
      const std::size_t at = around(leaf.at(offset(key)), 0, count_).first;
      leaf.error = std::max(leaf.error, std::max(at, rank) - std::min(at, rank));
    };
    for (std::size_t k = first; k <= end; ++k) {
      if (k > first && k < end && keys[k] == keys[k - 1]) continue;
      if (k > 0) cover(keys[k - 1] + 1, k);
      if (k < count_) cover(keys[k], k);
    }
  }

  std::vector<Leaf> leaves_;
  std::size_t count_;
  Key least_, span_;
  double scale_;
  unsigned shift_ = 0;
};

// A greedy spline through some of the keys, under a table of their leading bits.
class RadixSpline {
 public:
  RadixSpline(const Keys& keys, unsigned bits, std::size_t error) : count_(keys.size()) {
    Point latest{};
    long double steepest = 0, flattest = 0;
    each_step(keys, [&](Key key, std::size_t rank) {
      const Point point{key, static_cast<double>(rank)};
      if (points_.empty()) return points_.push_back(latest = point);
      const auto slope = [&](long double more) {
        return (point.rank + more - points_.back().rank) / (key - points_.back().key);
      };
      if (latest.key != points_.back().key && (slope(0) > steepest || slope(0) < flattest))
        points_.push_back(latest);
      const bool fresh = latest.key == points_.back().key;
      const auto room = static_cast<long double>(error);
      steepest = fresh ? slope(room) : std::min(steepest, slope(room));
      flattest = fresh ? slope(-room) : std::max(flattest, slope(-room));
      latest = point;
    });
    points_.push_back(latest);
    while ((latest.key - points_[0].key) >> shift_ >> bits != 0) ++shift_;
    for (std::uint32_t k = 0; k < points_.size(); ++k) table_.resize(prefix(points_[k].key) + 1, k);
    table_.push_back(static_cast<std::uint32_t>(points_.size()));
    each_step(keys, [&](Key key, std::size_t rank) {
      const std::size_t at = around(predict(key), 0, count_).first;
      error_ = std::max(error_, std::max(at, rank) - std::min(at, rank));
    });
  }

  Window window(Key key) const { return around(predict(key), error_, count_); }
  std::size_t bytes() const { return points_.size() * sizeof(Point) + table_.size() * 4; }

 private:
  struct Point {
    Key key;
    double rank;
  };

  std::size_t prefix(Key key) const { return (key - points_[0].key) >> shift_; }

  double predict(Key key) const {
    if (key <= points_.front().key) return 0;
    if (key >= points_.back().key) return points_.back().rank;
    const Point *up = &points_[table_[prefix(key)]],
                *end = points_.data() + table_[prefix(key) + 1];
    if (end - up < 32) {
      while (up->key < key) ++up;
    } else {
      up = std::lower_bound(up, end, key, [](const Point& point, Key x) { return point.key < x; });
    }
    const Point& down = up[-1];
    const double slope = (up->rank - down.rank) / static_cast<double>(up->key - down.key);
    return static_cast<double>(key - down.key) * slope + down.rank;
  }

  std::vector<Point> points_;
  std::vector<std::uint32_t> table_;
  std::size_t count_, error_ = 0;
  unsigned shift_ = 0;
};

}  // namespace peer
