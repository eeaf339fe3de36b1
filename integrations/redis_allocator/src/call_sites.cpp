#include "call_sites.h"

#include <algorithm>
#include <mutex>
#include <new>

namespace ouro::allocator {
namespace {

// Further out, the height of the stack stands for the frames.
constexpr std::size_t kMostSlots = 48, kMostWords = 1 << 16;
constexpr std::size_t kWord = sizeof(std::uintptr_t);

}  // namespace

CallSites::CallSites(LifetimeModel& model)
    : store_(reinterpret_cast<Store*>(map_table(sizeof(Store)))), model_(model) {
  if (store_ == nullptr) throw std::bad_alloc();
}

CallSites::~CallSites() { unmap(reinterpret_cast<char*>(store_), sizeof(Store)); }

Answers* CallSites::learn(Call call) {
  if (full_) {
    const Entry* similar = search(call).entry;
    return similar != nullptr ? similar->answers : nullptr;
  }
  std::array<Frame, kMostSlots> frames{};
  std::size_t count = 0, floor = 0;
  const std::size_t ceiling = std::min((own_stack.end - call.stack) / kWord, kMostWords);
  Features features = 0;
  each_frame(call, [&](std::uintptr_t address, std::uintptr_t stack) {
    features |= model_.features_of(address);
    const std::size_t top = (stack - call.stack) / kWord;
    if (count == kMostSlots || top > ceiling || address > kAddressMask) return true;
    std::size_t above = top;  // On x86-64, the return address is the top word of its frame.
    while (above > floor && word(call, above - 1) != address) --above;
    if (above > floor) frames[count++] = Frame{above - 1} << 48 | address;
    floor = top;
    return true;
  });
  Answers* answers = model_.answers_for(features);

  const std::lock_guard held(lock_);
  const auto [similar, differs] = search(call);
  if (similar != nullptr && differs == nullptr) return answers;  // Another thread was first.
  const Key key = differs != nullptr ? key_at(differs, call) : first_key(call);
  const Frame *first = frames.data(), *const end = first + count;
  if (differs != nullptr) {
    first = std::find(first, end, (differs->frame & ~kAddressMask) | (key.address & kAddressMask));
    if (first == end) return answers;  // A frame of varying size: that word is no return address.
    ++first;
  }
  const auto kept = static_cast<std::size_t>(end - first);
  const std::size_t words = (sizeof(Entry) + kept * sizeof(Slot)) / kWord;
  if (answers == nullptr || entry_count_ == kTableSize / 2 ||
      words_used_ + words > store_->entries.size()) {
    full_ = true;
    return answers;
  }
  auto* entry = new (&store_->entries[words_used_]) Entry{key, answers, kept};
  for (std::size_t k = 0; k < kept; ++k) {
    new (reinterpret_cast<Slot*>(entry + 1) + k) Slot{first[k], nullptr};
  }
  words_used_ += words;
  ++entry_count_;
  if (differs != nullptr && differs->other == nullptr) {
    differs->other = entry;
    return answers;
  }
  std::size_t place = first_place(key);
  while (store_->table[place] != nullptr) place = (place + 1) % kTableSize;
  store_->table[place] = entry;
  return answers;
}

}  // namespace ouro::allocator
