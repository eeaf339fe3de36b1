// Times lower_bound by our indexes and by peers in many settings, and counts their wrong answers.
// It prints a line of JSON with each contender's [bytes, wrong answers], and then that of timing.h.
//
//   index KEYS.u64 COUNT INDEX.ouro...
#include <cstdio>
#include <exception>
#include <memory>
#include <numeric>
#include <random>
#include <string>

#include "common/timing.h"
#include "common/workload.h"
#include "ouroboros_index.hpp"
#include "peers.h"

#if __has_include(<absl/container/btree_map.h>)
#include <absl/container/btree_map.h>
#define OURO_WITH_BTREE
#endif
#if __has_include(<pgm/pgm_index.hpp>)
#include <pgm/pgm_index.hpp>
#define OURO_WITH_PGM
#endif

namespace {

using peer::Key;
using peer::Keys;
using std::size_t;
using std::to_string;

constexpr size_t kQueries = 1 << 17, kPiece = 4096;

class Contest {
 public:
  explicit Contest(Keys sorted) : keys(std::move(sorted)) {
    std::mt19937_64 random(0);  // NOLINT(cert-msc32-c,cert-msc51-cpp): runs must repeat.
    for (size_t k = 0; k < kQueries; ++k) queries_.push_back(keys[random() % keys.size()]);
    for (const Key key : keys) probes_.insert(probes_.end(), {key - (key > 0), key, key + 1});
    std::uniform_int_distribution<Key> between(keys.front(), keys.back());
    for (size_t k = 0; k < kQueries; ++k) probes_.push_back(between(random));
    for (const Key key : probes_) {
      truth_.push_back(static_cast<std::uint32_t>(by_std(key, {0, keys.size()})));
    }
  }

  size_t by_std(Key key, peer::Window in) const {
    const Key* all = keys.data();
    return static_cast<size_t>(std::lower_bound(all + in.first, all + in.second, key) - all);
  }

  size_t without_branches(Key key, peer::Window in) const {
    size_t first = in.first, width = in.second - in.first;
    if (width == 0) return first;
    for (; width > 1; width -= width / 2)
      first += keys[first + width / 2 - 1] < key ? width / 2 : 0;
    return first + (keys[first] < key);
  }

  template <class Find>
  void add(const std::string& name, size_t bytes, Find find) {
    size_t wrong = 0;
    for (size_t k = 0; k < probes_.size(); ++k) wrong += find(probes_[k]) != truth_[k];
    note(name, bytes, wrong);
    measures_.push_back(timing::chained(name + " dependent", kQueries,
                                        [=](size_t k) { return find(queries_[k]); }));
    measures_.push_back(
        timing::pieces(name + " independent", kQueries / kPiece, kPiece, [=](size_t piece) {
          for (size_t k = 0; k < kPiece; ++k) answers_[k] = find(queries_[piece * kPiece + k]);
        }));
  }

  // A peer gives a window, and gets the better of two ways to search it.
  template <class Locate>
  void add_with_both_searches(const std::string& name, size_t bytes, Locate locate) {
    add(name + ",std", bytes, [=](Key key) { return by_std(key, locate(key)); });
    add(name + ",branchless", bytes, [=](Key key) { return without_branches(key, locate(key)); });
  }

  template <class Index>
  void add_peer(const std::string& name, Index built) {
    const auto index = std::make_shared<const Index>(std::move(built));
    add_with_both_searches(name, index->bytes(), [index](Key key) { return index->window(key); });
  }

  void add_ours(const std::string& family, const char* path, const char* kernel) {
    ouroboros::Options options;
    options.kernel = kernel;
    const auto index = std::make_shared<ouroboros::Index>(
        ouroboros::Index::load(path, keys.data(), keys.size(), options));
    const std::string name = family + ":" + to_string(ouro_index_epsilon(index->get()));
    const ouro_index* handle = index->get();
    add(name, ouro_index_bytes(handle),
        [index, handle](Key key) { return ouro_index_lower_bound(handle, key); });
    std::vector<size_t> all(probes_.size());
    index->lower_bounds(probes_.data(), probes_.size(), all.data());
    if (!std::equal(all.begin(), all.end(), truth_.begin()))
      throw std::runtime_error(name + ": a batch is wrong");
    measures_.push_back(
        timing::pieces(name + " batched", kQueries / kPiece, kPiece, [=](size_t piece) {
          index->lower_bounds(&queries_[piece * kPiece], kPiece, answers_.data());
        }));
  }

  void finish() {
    std::printf("{%s}\n", notes_.c_str());
    timing::take_turns(measures_, 2);
    timing::print_json(measures_);
  }

  const Keys keys;

 private:
  void note(const std::string& name, size_t bytes, size_t wrong) {
    notes_ += (notes_.empty() ? "\"" : ",\"") + name + "\":[" + to_string(bytes) + "," +
              to_string(wrong) + "]";
  }

  Keys queries_, probes_;
  std::vector<std::uint32_t> truth_;
  std::vector<size_t> answers_ = std::vector<size_t>(kPiece);
  std::vector<timing::Measure> measures_;
  std::string notes_;
};

#ifdef OURO_WITH_PGM
template <size_t Epsilon>
void add_pgm(Contest& contest) {
  const auto index = std::make_shared<pgm::PGMIndex<Key, Epsilon>>(contest.keys);
  contest.add_with_both_searches("PGM:" + to_string(Epsilon), index->size_in_bytes(),
                                 [index](Key key) {
                                   const auto found = index->search(key);
                                   return peer::Window{found.lo, found.hi};
                                 });
}
#endif

#ifdef OURO_WITH_BTREE
// Its size is that of its entries, without the nodes around them.
void add_btree(Contest& contest) {
  const auto tree = std::make_shared<absl::btree_map<Key, size_t>>();
  const size_t count = contest.keys.size();
  for (size_t k = 0; k < count; ++k) tree->emplace_hint(tree->end(), contest.keys[k], k);
  contest.add("absl::btree_map:", 16 * tree->size(), [tree, count](Key key) {
    const auto found = tree->lower_bound(key);
    return found == tree->end() ? count : found->second;
  });
}
#endif

void run(Keys keys, const std::vector<const char*>& bundles) {
  Contest contest(std::move(keys));
  contest.add("std::lower_bound:", 0, [&](Key key) {
    return contest.by_std(key, {0, contest.keys.size()});
  });
  for (const char* path : bundles) contest.add_ours("ours", path, nullptr);
  for (const char* kernel : {"avx2", "scalar"}) {
    try {
      contest.add_ours(std::string("ours, ") + kernel, bundles.front(), kernel);
    } catch (const ouroboros::Error& error) {
      if (error.status() != OURO_ERROR_UNSUPPORTED) throw;
    }
  }
  for (const unsigned bits : {7U, 10U, 13U, 15U, 18U}) {
    contest.add_peer("RMI:linear," + to_string(bits), peer::Rmi<false>(contest.keys, bits));
    contest.add_peer("RMI:radix," + to_string(bits), peer::Rmi<true>(contest.keys, bits));
  }
  for (const auto& [bits, error] :
       {std::pair{8U, 256U}, {10, 64}, {12, 16}, {12, 32}, {15, 8}, {15, 16}, {18, 4}, {18, 16}}) {
    contest.add_peer("RadixSpline:" + to_string(bits) + "," + to_string(error),
                     peer::RadixSpline(contest.keys, bits, error));
  }
#ifdef OURO_WITH_PGM
  add_pgm<8>(contest);
  add_pgm<16>(contest);
  add_pgm<64>(contest);
  add_pgm<256>(contest);
#endif
#ifdef OURO_WITH_BTREE
  add_btree(contest);
#endif
  contest.finish();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 4) {
    std::fprintf(stderr, "usage: index KEYS.u64 COUNT INDEX.ouro...\n");
    return 2;
  }
  try {
    run(workload::read_rows<Key>(argv[1], std::stoul(argv[2]), 1), {argv + 3, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "index: %s\n", error.what());
    return 1;
  }
}
