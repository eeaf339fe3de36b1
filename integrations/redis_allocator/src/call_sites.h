// The fast mode's cache. Its key is the call site and the height of the stack, but many stacks share
// those. So an entry also says where the unwinder found each return address, and a hit confirms that
// they are there again: loads that do not wait for each other. Where one differs, it is the key to a
// further entry.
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
  Answers* find(Call call) const { return search(call).answers; }

  // Unwinds the stack and remembers it. When the cache is full, it gives the answers of the most
  // similar stack instead, or null.
  Answers* learn(Call call);

  Lock& lock() { return lock_; }

 private:
  static constexpr unsigned kTableBits = 16;
  static constexpr std::size_t kTableSize = std::size_t{1} << kTableBits;

  // A return address in the low 48 bits, and above them its distance in words from Call::stack.
  using Slot = std::uint64_t;
  static constexpr Slot kAddressMask = (Slot{1} << 48) - 1;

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
    Answers* answers;  // Or, if it is null:
    Answers* similar;
    Key key;
    std::size_t place;
    std::size_t words;  // Of the stack, up to the last that was read.
  };

  static std::uintptr_t word(Call call, std::size_t index) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<const std::uintptr_t*>(call.stack)[index];
  }

  Search search(Call call) const {
    Search found{nullptr, nullptr, {own_stack.end - call.stack, call.address}, 0, 0};
    for (;;) {
      const Entry* entry = entry_for(found.key, found.place);
      if (entry == nullptr) return found;
      const Slot* slot = reinterpret_cast<const Slot*>(entry + 1);
      const Slot* const end = slot + entry->count;
      while (slot != end && word(call, *slot >> 48) == (*slot & kAddressMask)) ++slot;
      if (slot == end) return {entry->answers, nullptr, {}, 0, 0};
      const std::size_t index = *slot >> 48;
      found = {nullptr, entry->answers, {address_of(slot), word(call, index)}, 0, index + 1};
    }
  }

  const Entry* entry_for(Key key, std::size_t& place) const {
    for (place = place_of(key.address + (key.origin << 20), kTableBits);;
         place = (place + 1) % kTableSize) {
      const Entry* entry = store_->table[place].load(std::memory_order_acquire);
      if (entry == nullptr) return nullptr;
      if (entry->key.origin == key.origin && entry->key.address == key.address) return entry;
    }
  }

  struct Store {
    std::array<std::atomic<const Entry*>, kTableSize> table;
    std::array<std::uint64_t, 8 * kTableSize> entries;
  };

  Store* store_;
  LifetimeModel& model_;
  Lock lock_;  // For writers.
  std::size_t entry_count_ = 0, words_used_ = 0;
  std::atomic<bool> full_{false};
};

}  // namespace ouro::allocator
