// Times our filters and their peers at 1%, and counts their errors. It prints a line of JSON with
// each contender's [bytes, false negatives, false positives, those near keys], and then that of
// timing.h.
//
//   filter points|rows|text FILTER.ouro KEYS OTHERS NEAR
//
// Each of the three files has a uint64 count, then count + 1 offsets, and then the keys' bytes.
#include <cstdio>
#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#include "common/timing.h"
#include "common/workload.h"
#include "ouroboros_filter.hpp"
#include "peers.h"

#ifdef OURO_WITH_LIBBLOOM
#include <bloom.h>
#endif

namespace {

using ouroboros::Filter;
using peer::Point;
using std::size_t;

constexpr double kRate = 0.01;
constexpr size_t kPiece = 4096;

std::string_view bytes_of(std::string_view key) { return key; }
std::string_view bytes_of(const Point& key) {
  return {reinterpret_cast<const char*>(key.data()), sizeof key};
}

// A key is a Point, or the bytes of a text or of a row of doubles.
template <class Key>
class Set {
 public:
  Set(const char* path, bool is_text) : is_text_(is_text) {
    const size_t count = workload::read_rows<size_t>(path, 1, 1)[0];
    const size_t size = workload::read_rows<size_t>(path, count + 2, 1).back();
    file_ = workload::read_rows<size_t>(path, count + 2 + (size + 7) / 8, 1);
    for (size_t k = 0; k < count; ++k) {
      const char* first = content() + file_[k + 1];
      if constexpr (std::is_same_v<Key, Point>) {
        std::memcpy(each.emplace_back().data(), first, sizeof(Point));
      } else {
        each.emplace_back(first, file_[k + 2] - file_[k + 1]);
      }
    }
  }

  ouro_filter_keys view(size_t first, size_t count) const {
    if (is_text_) return {count, 0, nullptr, nullptr, content(), &file_[first + 1]};
    const auto* rows = reinterpret_cast<const double*>(content() + file_[first + 1]);
    return {count, file_[2] / sizeof(double), rows, nullptr, nullptr, nullptr};
  }

  std::vector<Key> each;

 private:
  const char* content() const { return reinterpret_cast<const char*>(&file_[file_[0] + 2]); }

  std::vector<size_t> file_;
  bool is_text_;
};

template <class Key>
struct Contest {
  template <class Has>
  void add(const std::string& name, size_t bytes, Has has) {
    const auto found = [&](const Set<Key>& set) {
      return static_cast<size_t>(std::count_if(set.each.begin(), set.each.end(), has));
    };
    notes += (notes.empty() ? "\"" : ",\"") + name + "\":[" + std::to_string(bytes);
    for (const size_t count : {keys.each.size() - found(keys), found(others), found(near)}) {
      notes += "," + std::to_string(count);
    }
    notes += "]";
    for (const std::vector<Key>* set : {&others.each, &keys.each}) {
      const std::string label = name + (set == &keys.each ? " key" : " absent");
      measures.push_back(timing::pieces(label, set->size() / kPiece, kPiece, [=](size_t piece) {
        const Key* first = &(*set)[piece * kPiece];
        answers[0] = static_cast<std::uint8_t>(std::count_if(first, first + kPiece, has));
      }));
    }
  }

  template <class Peer>
  void add_peer(const std::string& name, Peer built) {
    const auto filter = std::make_shared<const Peer>(std::move(built));
    add(name, filter->bytes(), [filter](const Key& key) { return filter->has(key); });
  }

  void add_ours(const std::string& name, Filter built) {
    const auto filter = std::make_shared<const Filter>(std::move(built));
    const ouro_filter* handle = filter->get();
    if (is_text) {
      add(name, ouro_filter_bytes(handle), [handle](const Key& key) {
        const std::string_view text = bytes_of(key);
        return ouro_filter_contains_bytes(handle, text.data(), text.size(), nullptr) > 0;
      });
    } else {
      add(name, ouro_filter_bytes(handle), [handle](const Key& key) {
        const auto* row = reinterpret_cast<const double*>(bytes_of(key).data());
        return ouro_filter_contains_row(handle, row) > 0;
      });
    }
    const size_t pieces = others.each.size() / kPiece;
    measures.push_back(timing::pieces(name + " batched", pieces, kPiece, [=](size_t piece) {
      filter->query(others.view(piece * kPiece, kPiece), answers.data());
    }));
  }

  void add_our_plain(const std::string& name, size_t capacity) {
    const ouro_filter_keys all = keys.view(0, keys.each.size());
    const ouro_filter_settings settings{is_text ? "bytes" : "columns", kRate, capacity, 0, nullptr};
    add_ours(name, Filter::build(&all, settings));
    builds.push_back(timing::pieces(name + " build", 1, all.count,
                                    [=](size_t) { Filter::build(&all, settings); }));
  }

  // The side that gives the fewest bytes.
  void add_grid() {
    Point low = keys.each[0], high = low;
    for (const Point& key : keys.each) {
      low = {std::min(low[0], key[0]), std::min(low[1], key[1])};
      high = {std::max(high[0], key[0]), std::max(high[1], key[1])};
    }
    peer::Grid best(keys.each, low, high, 8, kRate);
    for (size_t side = 10; side < 2048; side += side / 8) {
      peer::Grid grid(keys.each, low, high, side, kRate);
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
    bloom_init(filter.get(), static_cast<int>(keys.each.size()), kRate);
    for (const Key& key : keys.each) {
      bloom_add(filter.get(), bytes_of(key).data(), static_cast<int>(bytes_of(key).size()));
    }
    add("libbloom", static_cast<size_t>(filter->bytes), [filter](const Key& key) {
      const std::string_view bytes = bytes_of(key);
      return bloom_check(filter.get(), bytes.data(), static_cast<int>(bytes.size())) > 0;
    });
#endif
  }

  bool is_text;
  Set<Key> keys, others, near;
  std::vector<std::uint8_t> answers = std::vector<std::uint8_t>(kPiece);
  std::vector<timing::Measure> measures{}, builds{};
  std::string notes{};
};

// As it would be in a library, like ours: the compiler cannot merge it into the caller's loop.
struct Called {
  template <class Key>
  [[gnu::noinline]] bool has(const Key& key) const {
    return filter.has(key);
  }
  size_t bytes() const { return filter.bytes(); }

  peer::Blocked filter;
};

template <class Key>
void run(bool is_text, char** paths) {
  Contest<Key> contest{is_text, {paths[1], is_text}, {paths[2], is_text}, {paths[3], is_text}};
  const std::vector<Key>& keys = contest.keys.each;
  if (std::min(keys.size(), contest.others.each.size()) < kPiece) {
    throw std::runtime_error("there are too few keys or queries to time");
  }
  contest.add_ours("ours", Filter::load(paths[0], nullptr));
  contest.add_our_plain("ours, plain", 0);
  contest.add_our_plain("ours, with room", keys.size());
  contest.add_libbloom();
  contest.add_peer("blocked", peer::Blocked(keys));
  contest.add_peer("blocked, called", Called{peer::Blocked(keys)});
  contest.add_peer("binary fuse", peer::BinaryFuse(keys));
  if constexpr (std::is_same_v<Key, Point>) {
    contest.add_peer("scalable", peer::Scalable(keys, kRate));
    contest.add_grid();
  }
  std::printf("{%s}\n", contest.notes.c_str());
  timing::take_turns(contest.measures, 2);
  timing::take_turns(contest.builds, 0);  // Apart, since a build clears the caches.
  contest.measures.insert(contest.measures.end(), contest.builds.begin(), contest.builds.end());
  timing::print_json(contest.measures);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 6) throw std::runtime_error("usage: points|rows|text FILTER KEYS OTHERS NEAR");
  const std::string_view kind = argv[1];
  if (kind == "points") {
    run<Point>(false, argv + 2);
  } else {
    run<std::string_view>(kind == "text", argv + 2);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "filter: %s\n", error.what());
  return 1;
}
