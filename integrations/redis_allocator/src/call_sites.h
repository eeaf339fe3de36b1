// The fast mode's cache. Its key is the call site and the height of the stack, but many stacks
// share those. So an entry also says where the unwinder found each return address, and a hit
// confirms that they are there again: loads that do not wait for each other. Where one differs, it
// is the key to a further entry.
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

  // Unwinds the stack and remembers it. When the cache is full, it gives the answers of the most
  // similar stack instead, or null.
  Answers* learn(Call call);

  Lock& lock() { return lock_; }

 private:
  static constexpr unsigned kTableBits = 16;
  static constexpr std::size_t kTableSize = std::size_t{1} << kTableBits;

  struct Entry;

  // A return address in the low 48 bits, and above them its distance in words from Call::stack.
  using Frame = std::uint64_t;
  static constexpr Frame kAddressMask = (Frame{1} << 48) - 1;

  struct Slot {
    Frame frame;
    // The first entry for another address here. Following it need not wait for a hash.
    mutable std::atomic<const Entry*> other;
  };

  struct Key {
    std::uintptr_t origin;  // The height of the stack, or the address of the slot that differed.
    std::uintptr_t address;
  };

  // Its slots follow it.
  struct Entry {
    Key key;
    Answers* answers;
    std::size_t count;
  };

  struct Search {
    const Entry* entry;   // The last that matched in part, or null.
    const Slot* differs;  // Null if all of it matched.
  };

  static std::uintptr_t word(Call call, std::size_t index) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<const std::uintptr_t*>(call.stack)[index];
  }

  static Key first_key(Call call) { return {own_stack.end - call.stack, call.address}; }
  static Key key_at(const Slot* slot, Call call) {
    return {address_of(slot), word(call, slot->frame >> 48)};
  }

  Search search(Call call) const {
    const Entry* entry = entry_for(first_key(call));
    if (entry == nullptr) return {};
    for (;;) {
      const Slot* slot = reinterpret_cast<const Slot*>(entry + 1);
      const Slot* const end = slot + entry->count;
      while (slot != end && word(call, slot->frame >> 48) == (slot->frame & kAddressMask)) ++slot;
      if (slot == end) return {entry, nullptr};
      const Key key = key_at(slot, call);
      const Entry* next = slot->other;
      if (next != nullptr && next->key.address != key.address) next = entry_for(key);
      if (next == nullptr) return {entry, slot};
      entry = next;
    }
  }

  const Entry* entry_for(Key key) const {
    for (std::size_t place = first_place(key);; place = (place + 1) % kTableSize) {
      const Entry* entry = store_->table[place];
      if (entry == nullptr) return nullptr;
      if (entry->key.origin == key.origin && entry->key.address == key.address) return entry;
    }
  }

  static std::size_t first_place(Key key) {
    return place_of(key.address + (key.origin << 20), kTableBits);
  }

  struct Store {
    std::array<std::atomic<const Entry*>, kTableSize> table;
    std::array<std::uint64_t, 16 * kTableSize> entries;
  };

  Store* store_;
  LifetimeModel& model_;
  Lock lock_;  // For writers.
  std::size_t entry_count_ = 0, words_used_ = 0;
  std::atomic<bool> full_{false};
};

}  // namespace ouro::allocator
