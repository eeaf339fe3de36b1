#include "call_sites.h"

#include <algorithm>
#include <mutex>
#include <new>

namespace ouro::allocator {
namespace {

// Further out, the height of the stack stands for the frames.
constexpr std::size_t kMostSlots = 48;
constexpr std::size_t kWord = sizeof(std::uintptr_t);

}  // namespace

CallSites::CallSites(LifetimeModel& model)
    : store_(reinterpret_cast<Store*>(map_table(sizeof(Store)))), model_(model) {
  if (store_ == nullptr) throw std::bad_alloc();
}

CallSites::~CallSites() { unmap(reinterpret_cast<char*>(store_), sizeof(Store)); }

const CallSites::Entry* CallSites::look_up(Key key) const {
  for (std::size_t place = place_of(key.mixed(), kTableBits);; place = (place + 1) % kTableSize) {
    const std::uint32_t link = store_->table[place];
    if (link == 0) return nullptr;
    if (!is_for(link, key)) continue;
    store_->recent[place_of(key.mixed(), kRecentBits)].store(link, std::memory_order_release);
    return at(link);
  }
}

Answers* CallSites::learn(Call call) {
  if (full_) {
    const Entry* similar = search(call).entry;
    return similar != nullptr ? similar->answers : nullptr;
  }
  std::array<std::uint32_t, kMostSlots> places{};  // Of the return addresses.
  std::size_t count = 0, floor = 0;
  Features features = 0;
  each_frame(call, [&](std::uintptr_t address, std::uintptr_t stack) {
    features |= model_.features_of(address);
    if (count == kMostSlots || stack > own_stack.end) return true;
    const std::size_t top = (stack - call.stack) / kWord;
    std::size_t above = top;  // On x86-64, the return address is the top word of its frame.
    while (above > floor && word(call, above - 1) != address) --above;
    if (above > floor) places[count++] = static_cast<std::uint32_t>(above - 1);
    floor = top;
    return true;
  });
  Answers* answers = model_.answers_for(features);

  const std::lock_guard held(lock_);
  const auto [similar, differs] = search(call);
  if (similar != nullptr && differs == nullptr) return answers;  // Another thread was first.
  const std::uint32_t *first = places.data(), *const end = first + count;
  if (differs != nullptr) first = std::find(first, end, differs->word);
  if (first == end) return answers;  // A frame of varying size: that word is no return address.
  if (differs != nullptr) ++first;

  const auto slots = static_cast<std::size_t>(end - first) + 1;
  const std::size_t words = (sizeof(Entry) + slots * sizeof(Slot)) / kWord;
  if (answers == nullptr || entry_count_ == kTableSize / 2 ||
      words_used_ + words > store_->entries.size()) {
    full_ = true;
    return answers;
  }
  const Key key = differs != nullptr ? key_at(differs, call) : first_key(call);
  const auto link = static_cast<std::uint32_t>(words_used_);
  auto* slot = reinterpret_cast<Slot*>(new (&store_->entries[link]) Entry{key, answers} + 1);
  for (; first != end; ++first) new (slot++) Slot{word(call, *first), *first, 0};
  new (slot) Slot{~word(call, end[-1]), end[-1], kEnd};
  words_used_ += words;
  ++entry_count_;
  if (differs != nullptr && differs->other == 0) {
    differs->other = link;
    return answers;
  }
  std::size_t place = place_of(key.mixed(), kTableBits);
  while (store_->table[place] != 0) place = (place + 1) % kTableSize;
  store_->table[place] = link;
  return answers;
}

}  // namespace ouro::allocator
