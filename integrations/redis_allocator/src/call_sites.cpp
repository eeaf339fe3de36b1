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
  if (full_) return search(call).similar;
  std::array<Slot, kMostSlots> slots{};
  std::size_t count = 0, floor = 0;
  const std::size_t ceiling = std::min((own_stack.end - call.stack) / kWord, kMostWords);
  Features features = 0;
  each_frame(call, [&](std::uintptr_t address, std::uintptr_t stack) {
    features |= model_.features_of(address);
    const std::size_t top = (stack - call.stack) / kWord;
    if (count == kMostSlots || top > ceiling || address > kAddressMask) return true;
    std::size_t above = top;  // On x86-64, the return address is the top word of its frame.
    while (above > floor && word(call, above - 1) != address) --above;
    if (above > floor) slots[count++] = Slot{above - 1} << 48 | address;
    floor = top;
    return true;
  });
  Answers* answers = model_.answers_for(features);

  const std::lock_guard held(lock_);
  const Search found = search(call);
  if (found.answers != nullptr) return answers;
  const Slot *first = slots.data(), *const end = first + count;
  if (found.words > 0) {
    first = std::find(first, end, Slot{found.words - 1} << 48 | found.key.address);
    if (first == end) return answers;  // A frame of varying size: that word is no return address.
    ++first;
  }
  const auto kept = static_cast<std::size_t>(end - first);
  const std::size_t words = sizeof(Entry) / kWord + kept;
  if (answers == nullptr || entry_count_ == kTableSize / 2 ||
      words_used_ + words > store_->entries.size()) {
    full_ = true;
    return answers;
  }
  auto* entry = new (&store_->entries[words_used_]) Entry{found.key, answers, kept};
  std::copy(first, end, reinterpret_cast<Slot*>(entry + 1));
  words_used_ += words;
  ++entry_count_;
  store_->table[found.place].store(entry, std::memory_order_release);
  return answers;
}

}  // namespace ouro::allocator
