// A queue whose links lie in its items.
#pragma once

namespace ouro::allocator {

template <class Item>
struct Links {
  Item* previous = nullptr;
  Item* next = nullptr;
};

template <class Item, Links<Item> Item::*kLinks>
class Ring {
 public:
  Item* front() const { return front_; }

  void push_back(Item* item) {
    if (front_ == nullptr) {
      item->*kLinks = {item, item};
      front_ = item;
      return;
    }
    Item* back = (front_->*kLinks).previous;
    item->*kLinks = {back, front_};
    (back->*kLinks).next = (front_->*kLinks).previous = item;
  }

  void remove(Item* item) {
    const auto [previous, next] = item->*kLinks;
    (previous->*kLinks).next = next;
    (next->*kLinks).previous = previous;
    if (front_ == item) front_ = next == item ? nullptr : next;
  }

 private:
  Item* front_ = nullptr;
};

}  // namespace ouro::allocator
