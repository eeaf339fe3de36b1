// The fast mode's cache. Its key is the call site and the height of the stack, but many stacks
// share those. So an entry also lists every word that the unwinder's way depends on, out to the
// last frame, and a hit confirms that they are there again: loads that do not wait for each other.
// Each word's place follows from the words before it, so a stack that has them all is the same
// stack. Where one differs, it is the key to a further entry.
//
// A stack that cannot be confirmed in this way is unwound each time: one with over 512 such words,
// with a signal handler or a library from dlopen on it, or a new one after 32,768 have filled the
// cache. So is every stack off x86-64.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "hash.h"
#include "lifetime_model.h"
#include "stack.h"

namespace ouro::allocator {

class CallSites {
 public:
  explicit CallSites(LifetimeModel& model);
  CallSites(const CallSites&) = delete;
  CallSites& operator=(const CallSites&) = delete;
  ~CallSites();

  // Null if the stack has not been seen. `call` must be on the thread's own stack, which then holds
  // every word that is read here, because the entry was made at the same height.
  Answers* find(Call call) const {
    const auto [entry, differs] = search(call);
    return entry != nullptr && differs == nullptr ? entry->answers : nullptr;
  }

  // Reads the whole stack, and remembers it if there is room and a hit could confirm it.
  Features learn(Call call);

  Lock& lock() { return lock_; }

 private:
  static constexpr unsigned kTableBits = 16, kRecentBits = 10;
  static constexpr std::size_t kTableSize = std::size_t{1} << kTableBits;

  using Link = std::atomic<std::uint32_t>;  // To an entry, as its place in the store; or 0.
  static constexpr std::uint32_t kEnd = 1;

  struct Slot {
    std::uintptr_t address;
    std::int32_t word;  // Counted from Call::stack.
    // The first entry for another address here. Following it need not wait for a hash.
    mutable Link other;
  };

  struct Key {
    std::uintptr_t origin;  // The height of the stack, or the address of the slot that differed.
    std::uintptr_t address;

    std::uint64_t mixed() const { return address + (origin << 20); }
  };

  // Its slots follow it. The last cannot match if the others do, and its `other` is kEnd.
  struct Entry {
    Key key;
    Answers* answers;
  };

  struct Store {
    std::array<Link, std::size_t{1} << kRecentBits> recent;  // One small page, for the TLB's sake.
    std::array<Link, kTableSize> table;
    std::array<std::uint64_t, 16 * kTableSize> entries;
  };

  struct Search {
    const Entry* entry;   // The last that matched in part, or null.
    const Slot* differs;  // Null if all of it matched.
  };

  static std::uintptr_t word(Call call, std::int32_t index) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<const std::uintptr_t*>(call.stack)[index];
  }

  static Key first_key(Call call) { return {own_stack.end - call.stack, call.address}; }
  static Key key_at(const Slot* slot, Call call) {
    return {address_of(slot), word(call, slot->word)};
  }

  // Unrolled, because each taken branch pushes one of the program's out of the predictor's history.
  static const Slot* first_difference(const Slot* slots, Call call) {
    for (;; slots += 16) {
#pragma GCC unroll 16
      for (unsigned k = 0; k < 16; ++k) {
        if (__builtin_expect(word(call, slots[k].word) != slots[k].address, 0)) return slots + k;
      }
    }
  }

  Search search(Call call) const {
    const Entry* entry = entry_for(first_key(call));
    if (entry == nullptr) return {};
    for (;;) {
      const Slot* slot = first_difference(reinterpret_cast<const Slot*>(entry + 1), call);
      const std::uint32_t other = slot->other;
      if (other == kEnd) return {entry, nullptr};
      if (other == 0) return {entry, slot};
      const Key key = key_at(slot, call);
      const Entry* next = at(other)->key.address == key.address ? at(other) : entry_for(key);
      if (next == nullptr) return {entry, slot};
      entry = next;
    }
  }

  const Entry* at(std::uint32_t link) const {
    return reinterpret_cast<const Entry*>(&store_->entries[link]);
  }

  // The entry at 0 is all zeros, which is no key.
  bool is_for(std::uint32_t link, Key key) const {
    return at(link)->key.origin == key.origin && at(link)->key.address == key.address;
  }

  const Entry* entry_for(Key key) const {
    const std::uint32_t link = store_->recent[place_of(key.mixed(), kRecentBits)];
    return is_for(link, key) ? at(link) : look_up(key);
  }
  const Entry* look_up(Key key) const;
  void remember(Call call, const std::int32_t* first, const std::int32_t* end, Answers* answers);

  Store* store_;
  LifetimeModel& model_;
  Lock lock_;  // For writers.
  std::size_t entry_count_ = 0, words_used_ = sizeof(Entry) / sizeof(std::uint64_t);
  std::atomic<bool> full_{false};
};

}  // namespace ouro::allocator
