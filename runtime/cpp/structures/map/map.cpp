#include "map.h"

#include <algorithm>
#include <exception>
#include <functional>
#include <utility>

#include "common/loading.h"
#include "index/fit.h"

using ouro::index::kLastKey;
using ouro::index::kLeafKeys;
using ouro::structure::fail;

namespace {

constexpr std::size_t kEpsilon = 8;
constexpr std::size_t kPackedKeys = 48;  // In a new leaf, which leaves it room to grow.
// A new index costs about as much for each leaf as a few lookups do. It is made once so many leaves
// have one that waits for a place, or once they have so few entries on average.
constexpr std::size_t kLeavesForOneUnplaced = 8, kFewestKeys = 16;

}  // namespace

void ouro_map::Directory::index_by(ouro::index::KernelChoice kernel) {
  using namespace ouro::index;
  Stage second = fit(Numbers(last), kEpsilon), router = fit_router(second);
  const ouro_keys keys{OURO_KEY_UINT64, last.size(), last.data()};
  index = std::make_unique<NumberIndex>(std::move(router), std::move(second), &keys, kernel);
}

ouro_map::ouro_map(const Key* keys, const std::uint64_t* values, std::size_t count,
                   const ouro_options* options)
    : kernel_(ouro::index::choose_kernel(options)), count_(count) {
  if (count > 0 && (keys == nullptr || values == nullptr))
    fail(OURO_ERROR_ARGUMENT, "an array is null");
  if (const Key* at = std::adjacent_find(keys, keys + count, std::greater_equal<>());
      at != keys + count) {
    fail(OURO_ERROR_ARGUMENT, "the key at position " + std::to_string(at + 1 - keys) +
                                  " (from 0) is not above the one before it");
  }
  directory_ = packed(keys, values, count);
}

ouro_map::Directory ouro_map::packed(const Key* keys, const std::uint64_t* values,
                                     std::size_t count) const {
  Directory made;
  const std::size_t leaves = std::max<std::size_t>((count + kPackedKeys - 1) / kPackedKeys, 1);
  made.places.resize(leaves);
  made.last.assign(leaves, kLastKey);
  for (std::size_t k = 0, first = 0; k < leaves; ++k, first += kPackedKeys) {
    made.places[k].leaf = Leaf(keys + first, values + first, std::min(kPackedKeys, count - first));
    if (k + 1 < leaves) made.last[k] = keys[first + kPackedKeys - 1];
  }
  made.index_by(kernel_);
  return made;
}

const std::uint64_t* ouro_map::find(Key key) const noexcept {
  const Leaf& leaf = leaf_in(directory_.places[place_of(key)], key);
  const std::size_t at = rank_in(leaf, key);
  return at < leaf.count() && leaf.keys()[at] == key ? leaf.values() + at : nullptr;
}

void ouro_map::insert(Key key, std::uint64_t value) {
  Place& place = directory_.places[place_of(key)];
  Leaf& leaf = leaf_in(place, key);
  const std::size_t at = rank_in(leaf, key);
  if (at < leaf.count() && leaf.keys()[at] == key) {
    leaf.values()[at] = value;
  } else if (leaf.count() < kLeafKeys) {
    leaf.insert(at, key, value);
    ++count_;
  } else {
    split(place, leaf, at, key, value);
    ++count_;
    if (++unplaced_ > directory_.places.size() / kLeavesForOneUnplaced)
      attempt([&] { renew_directory(); });
  }
}

// Keys that come in order leave fuller leaves behind them. All that may throw comes first.
void ouro_map::split(Place& place, Leaf& leaf, std::size_t at, Key key, std::uint64_t value) {
  const std::size_t cut =
      at == kLeafKeys ? kPackedKeys : (at == 0 ? kLeafKeys - kPackedKeys : kLeafKeys / 2);
  Leaf lower = leaf.part(0, cut), upper = leaf.part(cut, kLeafKeys - cut);
  const Key last = lower.keys()[cut - 1];
  if (at < cut) {
    lower.insert(at, key, value);
  } else {
    upper.insert(at - cut, key, value);
  }
  if (!place.earlier) place.earlier = std::make_unique<Earlier>();
  place.earlier->emplace(last, std::move(lower));
  place.first = std::max(place.first, last + 1);
  leaf = std::move(upper);
}

bool ouro_map::erase(Key key) noexcept {
  Leaf& leaf = leaf_in(directory_.places[place_of(key)], key);
  const std::size_t at = rank_in(leaf, key), leaves = directory_.places.size() + unplaced_;
  if (at == leaf.count() || leaf.keys()[at] != key) return false;
  leaf.erase(at);
  if (--count_ < kFewestKeys * (leaves - 1)) attempt([&] { repack(); });
  return true;
}

template <class Self, class Visit>
void ouro_map::each_leaf(Self& self, Key low, Visit visit) {
  auto& [last, places, index] = self.directory_;
  for (std::size_t k = self.place_of(low); k < places.size(); ++k) {
    if (const auto& earlier = places[k].earlier) {
      for (auto each = earlier->lower_bound(low); each != earlier->end(); ++each) {
        if (!visit(each->first, each->second)) return;
      }
    }
    if (!visit(last[k], places[k].leaf)) return;
  }
}

std::size_t ouro_map::scan(Key low, Key high, Key* keys, std::uint64_t* values,
                           std::size_t room) const noexcept {
  std::size_t done = 0;
  if (low > high) return done;
  each_leaf(*this, low, [&](Key last, const Leaf& leaf) {
    const std::size_t first = done == 0 ? rank_in(leaf, low) : 0;
    const std::size_t past = last <= high ? leaf.count() : rank_in(leaf, high + 1);
    const std::size_t count = std::min(past - first, room - done);
    if (keys != nullptr) std::copy_n(leaf.keys() + first, count, keys + done);
    if (values != nullptr) std::copy_n(leaf.values() + first, count, values + done);
    done += count;
    return done < room && last < high;
  });
  return done;
}

// The leaves move only once nothing else can fail. Empty ones are left out, but for the last.
void ouro_map::renew_directory() {
  Directory next;
  next.last.reserve(directory_.places.size() + unplaced_);
  const auto stays = [](Key last, const Leaf& leaf) {
    return leaf.count() > 0 || last == kLastKey;
  };
  each_leaf(*this, 0, [&](Key last, const Leaf& leaf) {
    if (stays(last, leaf)) next.last.push_back(last);
    return true;
  });
  next.places.resize(next.last.size());
  next.index_by(kernel_);
  auto place = next.places.begin();
  each_leaf(*this, 0, [&](Key last, Leaf& leaf) {
    if (stays(last, leaf)) (place++)->leaf = std::move(leaf);
    return true;
  });
  directory_ = std::move(next);
  unplaced_ = 0;
}

void ouro_map::repack() {
  std::vector<std::uint64_t> keys(count_), values(count_);
  scan(0, kLastKey, keys.data(), values.data(), count_);
  directory_ = packed(keys.data(), values.data(), count_);
  unplaced_ = 0;
}

// The map is right without such work, so a failure only puts it off.
template <class Work>
void ouro_map::attempt(Work work) noexcept {
  if (patience_ > 0) {
    --patience_;
    return;
  }
  try {
    work();
  } catch (const std::exception&) {
    patience_ = directory_.places.size() / kLeavesForOneUnplaced;
  }
}

std::size_t ouro_map::bytes() const noexcept {
  constexpr std::size_t kTreeNode = 4 * sizeof(void*) + sizeof(Earlier::value_type);
  std::size_t total = sizeof *this + directory_.index->bytes() +
                      unplaced_ * (kTreeNode + sizeof(Earlier)) +
                      directory_.places.size() * (sizeof(Place) + sizeof(Key));
  each_leaf(*this, 0, [&](Key /*last*/, const Leaf& leaf) {
    total += leaf.bytes();
    return true;
  });
  return total;
}
