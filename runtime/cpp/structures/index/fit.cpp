// O'Rourke's method (1981) for a line through ranges, in exact integers: each segment is as long as
// any line allows.
#include "fit.h"

#include <deque>

#include "common/loading.h"

namespace ouro::index {
namespace {

__extension__ using Wide = __int128;

constexpr std::int64_t kMostRise = 1 << 24;  // Of one segment, so that its slope fits in 26 bits.
constexpr std::size_t kRouterEpsilon = 8;    // One step of vector comparisons.

struct Point {
  Key x;
  std::int64_t y;
};

// Positive if c is above the line from a to b. Both are to the right of a.
Wide side(const Point& a, const Point& b, const Point& c) {
  return Wide{b.x - a.x} * (c.y - a.y) - Wide{c.x - a.x} * (b.y - a.y);
}

// The steepest line that is above every low point so far, and below every high one.
class Steepest {
 public:
  void start(const Point& low) {
    lows_.assign(1, from_ = low);
    first_ = 0;
    bounded_ = false;
  }

  bool reaches(const Point& low) const { return !bounded_ || side(from_, to_, low) <= 0; }
  bool is_cut_by(const Point& high) const { return !bounded_ || side(from_, to_, high) < 0; }

  void cut(const Point& high) {
    while (first_ + 1 < lows_.size() && side(lows_[first_], high, lows_[first_ + 1]) >= 0) ++first_;
    from_ = lows_[first_];
    to_ = high;
    bounded_ = true;
  }

  void add(const Point& low) {
    while (lows_.size() >= first_ + 2 && side(lows_.end()[-2], lows_.back(), low) >= 0)
      lows_.pop_back();
    lows_.push_back(low);
  }

  const Point& from() const { return from_; }
  Key run() const { return bounded_ ? to_.x - from_.x : 1; }
  std::int64_t rise() const { return bounded_ ? to_.y - from_.y : 0; }

 private:
  std::vector<Point> lows_;  // Their upper hull.
  std::size_t first_ = 0;
  Point from_{}, to_{};
  bool bounded_ = false;
};

// Rounding the top and the slope each moves a prediction by at most a half, and it is then rounded
// up. So a line within [rank - epsilon, rank + epsilon - 1] gives predictions within epsilon.
class Fitter {
 public:
  explicit Fitter(Stage& stage)
      : stage_(stage), epsilon_(static_cast<std::int64_t>(stage.epsilon)) {}

  // The keys from the one after the latest, up to `high`, have this rank. That of `high` may also
  // be up to so many `more`, which is at most epsilon.
  void add(Key low, Key high, std::size_t rank, std::size_t more = 0) {
    const auto least = static_cast<std::int64_t>(rank) - epsilon_, most = least + 2 * epsilon_ - 1;
    const std::int64_t at_high = least + static_cast<std::int64_t>(more);
    const auto bottom = [&](Key key) { return key == high ? at_high : least; };
    if (!is_open_ || !extend(low, bottom(low), most)) restart(low, bottom(low), most);
    if (high == low || extend(high, at_high, most)) return;
    restart(low + 1, bottom(low + 1), most);
    if (high > low + 1) extend(high, at_high, most);
  }

  void close() {
    if (!std::exchange(is_open_, false)) return;
    const Key span = latest_ - first_.x;
    const int shift = span == 0 ? 0 : __builtin_clzll(span);
    const auto nearest = [&](Wide distance) {
      return (2 * distance * steepest_.rise() + steepest_.run()) / (2 * Wide{steepest_.run()});
    };
    stage_.last.push_back(latest_);
    stage_.segments.push_back(
        {static_cast<std::int32_t>(steepest_.from().y + nearest(latest_ - steepest_.from().x)),
         static_cast<std::uint32_t>(nearest(Wide{1} << (64 - shift)) << kShiftBits | shift)});
  }

 private:
  // Most points rule out none of the lines that are left, and so need not be kept.
  [[gnu::always_inline]] bool extend(Key x, std::int64_t low, std::int64_t high) {
    if (low - first_.y > kMostRise) return false;
    const bool cuts_top = steepest_.is_cut_by({x, high}),
               cuts_bottom = flattest_.is_cut_by({x, -low});
    if (cuts_top || cuts_bottom) {
      if (!steepest_.reaches({x, low}) || !flattest_.reaches({x, -high})) return false;
      if (cuts_top) steepest_.cut({x, high});
      if (cuts_bottom) flattest_.cut({x, -low});
      if (cuts_top) flattest_.add({x, -high});
      if (cuts_bottom) steepest_.add({x, low});
    }
    latest_ = x;
    return true;
  }

  void restart(Key x, std::int64_t low, std::int64_t high) {
    close();
    steepest_.start(first_ = {x, low});
    flattest_.start({x, -high});
    latest_ = x;
    is_open_ = true;
  }

  Stage& stage_;
  std::int64_t epsilon_;
  Point first_{};
  Key latest_ = 0;
  bool is_open_ = false;
  Steepest steepest_, flattest_;  // The second sees everything upside down.
};

std::uint32_t counted(std::size_t size) {
  if (size > UINT32_MAX) structure::fail(OURO_ERROR_LIMIT, "the keys are too many, or too long");
  return static_cast<std::uint32_t>(size);
}

}  // namespace

Stage fit(const Numbers& sorted, std::size_t epsilon, Key first, Key last) {
  Stage stage{{}, {}, epsilon};
  Fitter fitter(stage);
  std::size_t rank = 0;
  for (Key low = first;;) {
    while (rank < sorted.size() && sorted[rank] < low) ++rank;
    const Key high = rank < sorted.size() ? std::min(sorted[rank], last) : last;
    fitter.add(low, high, rank);
    if (high == last) break;
    low = high + 1;
  }
  fitter.close();
  return stage;
}

Stage fit_router(const Stage& second) { return fit(Numbers(second.last), kRouterEpsilon); }

Stage fit_texts(const ouro_bytes* sorted, std::size_t count, std::size_t epsilon, Nodes& nodes) {
  struct Waiting {
    std::size_t segment, begin, count, depth;
  };
  Stage stage{{}, {}, epsilon};
  Fitter fitter(stage);
  for (std::deque<Waiting> waiting{{0, 0, count, 0}}; !waiting.empty(); waiting.pop_front()) {
    const Waiting node = waiting.front();
    std::string_view shared;
    if (node.count > 0) {  // What the first and the last share, all do.
      shared = text_of(sorted[node.begin]).substr(node.depth);
      const std::string_view last = text_of(sorted[node.begin + node.count - 1]).substr(node.depth);
      const auto end = std::mismatch(shared.begin(), shared.end(), last.begin(), last.end()).first;
      shared = shared.substr(0, static_cast<std::size_t>(end - shared.begin()));
    }
    nodes.segment.push_back(counted(node.segment));
    nodes.count.push_back(counted(node.count));
    nodes.skip.push_back(counted(shared.size()));
    nodes.skipped.insert(nodes.skipped.end(), shared.begin(), shared.end());

    const std::size_t depth = node.depth + shared.size();
    const std::vector<Key> chunks = chunks_of(sorted + node.begin, node.count, depth);
    Key low = 0;  // No chunk is the last key, since it ends in a count.
    for (std::size_t at = 0, past = 0; at < chunks.size(); low = chunks[at] + 1, at = past) {
      while (past < chunks.size() && chunks[past] == chunks[at]) ++past;
      const std::size_t rank = node.begin + at, alike = goes_on(chunks[at]) ? past - at : 0;
      if (alike <= epsilon) {
        fitter.add(low, chunks[at], rank, alike);
        continue;
      }
      if (low < chunks[at]) fitter.add(low, chunks[at] - 1, rank);
      fitter.close();
      waiting.push_back({stage.last.size(), rank, alike, depth + kChunkBytes});
      stage.last.push_back(chunks[at]);
      stage.segments.push_back({static_cast<std::int32_t>(rank), 0});
    }
    fitter.add(low, kLastKey, node.begin + node.count);
    fitter.close();
  }
  return stage;
}

}  // namespace ouro::index
