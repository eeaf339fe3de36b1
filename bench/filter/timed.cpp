// Times our filter and its peers at 1%, and counts their errors. It prints a line of JSON with each
// contender's [bytes, false negatives, false positives, those near keys], and then that of
// timing.h.
//
//   filter FILTER.ouro KEYS.f64 COUNT UNIFORM.f64 NEAR.f64 QUERIES
#include <cstdio>
#include <exception>
#include <memory>
#include <string>

#include "common/timing.h"
#include "common/workload.h"
#include "ouroboros_filter.hpp"
#include "peers.h"

#ifdef OURO_WITH_LIBBLOOM
#include <bloom.h>
#endif

namespace {

using peer::Point;
using peer::Points;
using std::size_t;

constexpr double kRate = 0.01;
constexpr size_t kPiece = 4096;

struct Contest {
  template <class Has>
  void add(const std::string& name, size_t bytes, Has has) {
    const auto found = [&](const Points& points) {
      return static_cast<size_t>(std::count_if(points.begin(), points.end(), has));
    };
    notes += (notes.empty() ? "\"" : ",\"") + name + "\":[" + std::to_string(bytes);
    for (const size_t count : {keys.size() - found(keys), found(uniform), found(near)}) {
      notes += "," + std::to_string(count);
    }
    notes += "]";
    for (const Points* points : {&uniform, &keys}) {
      const std::string label = name + (points == &keys ? " key" : " absent");
      measures.push_back(timing::pieces(label, points->size() / kPiece, kPiece, [=](size_t piece) {
        const Point* first = &(*points)[piece * kPiece];
        answers[0] = static_cast<std::uint8_t>(std::count_if(first, first + kPiece, has));
      }));
    }
  }

  template <class Filter>
  void add_peer(const std::string& name, Filter built) {
    const auto filter = std::make_shared<const Filter>(std::move(built));
    add(name, filter->bytes(), [filter](const Point& point) { return filter->has(point); });
  }

  void add_ours(const char* path) {
    const auto filter = std::make_shared<ouroboros::Filter>(ouroboros::Filter::load(path, nullptr));
    const ouro_filter* handle = filter->get();
    add("ours", ouro_filter_bytes(handle), [handle](const Point& point) {
      return ouro_filter_contains_row(handle, point.data()) > 0;
    });
    measures.push_back(
        timing::pieces("ours batched", uniform.size() / kPiece, kPiece, [=](size_t piece) {
          const double* rows = uniform[piece * kPiece].data();
          filter->query({kPiece, 2, rows, nullptr, nullptr, nullptr}, answers.data());
        }));
  }

  // The side that gives the fewest bytes.
  void add_grid() {
    Point low = keys[0], high = keys[0];
    for (const Point& key : keys) {
      low = {std::min(low[0], key[0]), std::min(low[1], key[1])};
      high = {std::max(high[0], key[0]), std::max(high[1], key[1])};
    }
    peer::Grid best(keys, low, high, 8, kRate);
    for (size_t side = 10; side < 2048; side += side / 8) {
      peer::Grid grid(keys, low, high, side, kRate);
      if (grid.bytes() < best.bytes()) best = std::move(grid);
    }
    add_peer("grid bitmap", best);
  }

  void add_libbloom() {
#ifdef OURO_WITH_LIBBLOOM
    const std::shared_ptr<bloom> filter(new bloom{}, [](bloom* own) {
      bloom_free(own);
      delete own;
    });
    bloom_init(filter.get(), static_cast<int>(keys.size()), kRate);
    for (const Point& key : keys) bloom_add(filter.get(), key.data(), sizeof key);
    add("libbloom", static_cast<size_t>(filter->bytes), [filter](const Point& point) {
      return bloom_check(filter.get(), point.data(), sizeof point) > 0;
    });
#endif
  }

  Points keys, uniform, near;
  std::vector<std::uint8_t> answers = std::vector<std::uint8_t>(kPiece);
  std::vector<timing::Measure> measures{};
  std::string notes{};
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 7) throw std::runtime_error("usage: FILTER KEYS COUNT UNIFORM NEAR QUERIES");
  const auto read = [&](int file, int count) {
    return workload::read_rows<Point>(argv[file], std::stoul(argv[count]), 1);
  };
  Contest contest{read(2, 3), read(4, 6), read(5, 6)};
  contest.add_ours(argv[1]);
  contest.add_libbloom();
  contest.add_peer("scalable", peer::Scalable(contest.keys, kRate));
  contest.add_peer("blocked", peer::Blocked(contest.keys));
  contest.add_peer("binary fuse", peer::BinaryFuse(contest.keys));
  contest.add_grid();
  std::printf("{%s}\n", contest.notes.c_str());
  timing::take_turns(contest.measures, 2);
  timing::print_json(contest.measures);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "filter: %s\n", error.what());
  return 1;
}
