#include "call_sites.h"

#include <algorithm>
#include <mutex>
#include <new>

namespace ouro::allocator {
namespace {

constexpr std::size_t kMostSlots = 512;
constexpr std::int64_t kWord = sizeof(std::uintptr_t);

// Follows the unwinder, and notes which words lead from each frame to the next: the return address
// and, for a frame that ends at a distance from it, the frame pointer.
class Way {
 public:
  explicit Way(Call call) : call_(call), next_(call), frame_pointer_(call.stack - 2 * kWord) {}

  void pass(Call frame) {
    is_lost_ = is_lost_ || is_over_ || frame.address != next_.address || frame.stack != next_.stack;
    if (is_lost_) return;
    const FrameRule rule = frame_rule_at(frame.address);
    is_over_ = rule.end == FrameRule::End::kOutermost;
    is_lost_ = rule.end == FrameRule::End::kUnknown;
    if (is_over_ || is_lost_) return;
    const bool is_framed = rule.end == FrameRule::End::kFromFramePointer;
    next_.stack = moved(is_framed ? noted(frame_pointer_) : frame.stack, rule.offset);
    next_.address = noted(moved(next_.stack, -kWord));
    if (rule.frame_pointer != FrameRule::FramePointer::kKept) {
      const bool is_saved = rule.frame_pointer == FrameRule::FramePointer::kSaved;
      frame_pointer_ = is_saved ? moved(next_.stack, rule.saved_at) : 0;
    }
  }

  bool is_whole() const { return !is_lost_ && (is_over_ || next_.address == 0) && count_ > 0; }
  const std::int32_t* begin() const { return words_.data(); }
  const std::int32_t* end() const { return words_.data() + count_; }

 private:
  static std::uintptr_t moved(std::uintptr_t place, std::int64_t by) {
    return place + static_cast<std::uintptr_t>(by);
  }

  std::uintptr_t noted(std::uintptr_t place) {
    const Range frames{call_.stack - 2 * kWord, own_stack.end};
    is_lost_ = is_lost_ || !frames.holds(place) || place % kWord != 0 || count_ == kMostSlots;
    if (is_lost_) return 0;
    words_[count_++] =
        static_cast<std::int32_t>(static_cast<std::int64_t>(place - call_.stack) / kWord);
    return *reinterpret_cast<const std::uintptr_t*>(place);  // NOLINT(performance-no-int-to-ptr)
  }

  const Call call_;
  Call next_;
  std::uintptr_t frame_pointer_;  // Where the next frame's is.
  std::array<std::int32_t, kMostSlots> words_;
  std::size_t count_ = 0;
  bool is_over_ = false, is_lost_ = false;
};

}  // namespace

CallSites::CallSites(LifetimeModel& model)
    : store_(reinterpret_cast<Store*>(map_zeros(sizeof(Store)))), model_(model) {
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

Features CallSites::learn(Call call) {
  Way way(call);
  Features features = 0;
  const bool has_room = !full_;
  each_frame(call, [&](std::uintptr_t address, std::uintptr_t stack) {
    features |= model_.features_of(address);
    if (has_room) way.pass({address, stack});
    return true;
  });
  if (way.is_whole()) remember(call, way.begin(), way.end(), model_.answers_for(features));
  return features;
}

void CallSites::remember(Call call, const std::int32_t* first, const std::int32_t* end,
                         Answers* answers) {
  const std::lock_guard held(lock_);
  const auto [similar, differs] = search(call);
  if (similar != nullptr && differs == nullptr) return;  // Another thread was first.
  if (differs != nullptr) {
    first = std::find(first, end, differs->word);
    if (first++ == end) return;
  }
  const auto slots = static_cast<std::size_t>(end - first) + 1;
  const std::size_t words = (sizeof(Entry) + slots * sizeof(Slot)) / sizeof(std::uint64_t);
  if (answers == nullptr || entry_count_ == kTableSize / 2 ||
      words_used_ + words > store_->entries.size()) {
    full_ = true;
    return;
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
    return;
  }
  std::size_t place = place_of(key.mixed(), kTableBits);
  while (store_->table[place] != 0) place = (place + 1) % kTableSize;
  store_->table[place] = link;
}

}  // namespace ouro::allocator
