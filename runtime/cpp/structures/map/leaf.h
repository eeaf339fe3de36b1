// Some entries of the map, in order: their keys, and then their values, in a block that just fits.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <new>

#include "index/tables.h"

namespace ouro::map {

using index::Key;

// Only the calls that say so throw std::bad_alloc, and the leaf is then as it was.
class Leaf {
 public:
  Leaf() = default;
  Leaf(const Key* keys, const std::uint64_t* values, std::size_t count)  // It may throw.
      : count_(static_cast<std::uint32_t>(count)), room_(room_for(count)) {
    if (count == 0) return;
    block_.reset(new std::uint64_t[2 * std::size_t{room_}]);
    std::copy_n(keys, count, block_.get());
    std::copy_n(values, count, this->values());
  }

  std::size_t count() const { return count_; }
  std::size_t bytes() const { return 2 * sizeof(Key) * room_; }
  const Key* keys() const { return block_.get(); }
  std::uint64_t* values() const { return block_.get() + room_; }

  Leaf part(std::size_t first, std::size_t count) const {  // It may throw.
    return {keys() + first, values() + first, count};
  }

  void insert(std::size_t at, Key key, std::uint64_t value) {  // It may throw.
    if (count_ == room_)
      move_into(new std::uint64_t[2 * std::size_t{room_ + kStep}], room_ + kStep);
    const auto add = [&](std::uint64_t* array, std::uint64_t item) {
      std::copy_backward(array + at, array + count_, array + count_ + 1);
      array[at] = item;
    };
    add(block_.get(), key);
    add(values(), value);
    ++count_;
  }

  void erase(std::size_t at) noexcept {
    for (std::uint64_t* array : {block_.get(), values()})
      std::copy(array + at + 1, array + count_, array + at);
    if (--count_ == 0) {
      *this = Leaf();
    } else if (room_ - count_ >= 2 * kStep) {
      const std::uint32_t room = room_for(count_);
      if (auto* smaller = new (std::nothrow) std::uint64_t[2 * std::size_t{room}])
        move_into(smaller, room);
    }
  }

 private:
  static constexpr std::uint32_t kStep = 4;  // Entries by which it grows.

  static std::uint32_t room_for(std::size_t count) {
    return static_cast<std::uint32_t>((count + kStep - 1) / kStep * kStep);
  }

  void move_into(std::uint64_t* block, std::uint32_t room) noexcept {
    std::copy_n(keys(), count_, block);
    std::copy_n(values(), count_, block + room);
    block_.reset(block);
    room_ = room;
  }

  std::unique_ptr<std::uint64_t[]> block_;
  std::uint32_t count_ = 0, room_ = 0;
};

}  // namespace ouro::map
