// The ordered map.
//
// Its leaves divide all 2^64 keys among them, and a checked index over their last keys finds one.
// That index cannot take another key. So a leaf that splits leaves its upper part in its place, and
// its lower part goes to a small tree beside that. Once there are many of those, all leaves get
// places again, under a new index.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "index/numbers.h"
#include "leaf.h"

struct ouro_map {
  using Key = ouro::index::Key;
  using Leaf = ouro::map::Leaf;

  // Throws ouroboros::Error or std::bad_alloc.
  ouro_map(const Key* keys, const std::uint64_t* values, std::size_t count,
           const ouro_options* options);

  const std::uint64_t* find(Key key) const noexcept;
  void insert(Key key, std::uint64_t value);  // If it throws, nothing has changed.
  bool erase(Key key) noexcept;
  std::size_t scan(Key low, Key high, Key* keys, std::uint64_t* values,
                   std::size_t room) const noexcept;

  std::size_t count() const noexcept { return count_; }
  std::size_t bytes() const noexcept;

 private:
  using Earlier = std::map<Key, Leaf>;  // By their last keys.

  struct Place {
    Leaf leaf;
    Key first =
        0;  // The least key that is this leaf's, if there are earlier ones; and otherwise 0.
    std::unique_ptr<Earlier> earlier;
  };

  struct Directory {
    void index_by(ouro::index::KernelChoice kernel);

    std::vector<Key> last;  // Of each place.
    std::vector<Place> places;
    std::unique_ptr<const ouro::index::NumberIndex> index;
  };

  std::size_t place_of(Key key) const noexcept {
    return directory_.index->kernel.one(directory_.index->tables, key);
  }
  std::size_t rank_in(const Leaf& leaf, Key key) const noexcept {
    return directory_.index->kernel.in_leaf(leaf.keys(), leaf.count(), key);
  }
  template <class Same>
  static auto& leaf_in(Same& place, Key key) noexcept {
    return key >= place.first ? place.leaf : place.earlier->lower_bound(key)->second;
  }

  // Calls `visit(last key, leaf)` from the leaf of `low` on, while that returns true.
  template <class Self, class Visit>
  static void each_leaf(Self& self, Key low, Visit visit);

  Directory packed(const Key* keys, const std::uint64_t* values, std::size_t count) const;
  void split(Place& place, Leaf& leaf, std::size_t at, Key key, std::uint64_t value);
  void renew_directory();
  void repack();
  template <class Work>
  void attempt(Work work) noexcept;

  ouro::index::KernelChoice kernel_;
  Directory directory_;
  std::size_t count_ = 0;
  std::size_t unplaced_ = 0;  // Leaves that wait for a place.
  std::size_t patience_ = 0;  // Chances to let pass, after memory ran out.
};
