// Writes the stack, size, birth and death of a sample of the objects.
// The SDK's allocation_trace.py has the format. Every method but `may_follow` and `draws`
// allocates.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "hash.h"
#include "lock.h"
#include "stack.h"

namespace ouro::allocator {

class Tracer {
 public:
  // Follows one object in `period`. Throws if it cannot write in `folder`.
  Tracer(const std::string& folder, std::uint32_t period, std::vector<Module> modules);

  bool draws() const;
  void born(void* object, std::size_t size, Call call) noexcept;

  bool may_follow(const void* object) const {
    return followed_[place_of(address_of(object), kFilterBits)].load(std::memory_order_relaxed) > 0;
  }
  // Stops following the object at this address. Returns its number for the next two, or 0.
  std::uint64_t forget(void* object) noexcept;
  void follow(void* object, std::uint64_t number) noexcept;
  void died(std::uint64_t number) noexcept;

  Lock& lock() { return lock_; }

 private:
  static constexpr unsigned kFilterBits = 18;

  template <class Work>
  void locked(Work work) noexcept;
  std::string stack_text(Call call) const;
  void write_event(const std::string& event);
  void flush();

  const std::vector<Module> modules_;
  const std::uint32_t period_;
  std::string path_;
  std::array<std::atomic<std::uint32_t>, std::size_t{1} << kFilterBits> followed_{};
  Lock lock_;  // For what follows.
  std::unordered_map<std::string, std::size_t> stacks_;
  std::unordered_map<void*, std::uint64_t> numbers_;
  std::uint64_t births_ = 0, started_;
  std::string waiting_;
  bool failed_ = false;
};

}  // namespace ouro::allocator
