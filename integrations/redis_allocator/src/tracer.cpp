#include "tracer.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <mutex>
#include <system_error>
#include <utility>

namespace ouro::allocator {
namespace {

thread_local std::uint64_t dice = 0;

std::string hexadecimal(std::uint64_t number) {
  std::array<char, 16> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), number, 16).ptr};
}

}  // namespace

Tracer::Tracer(const std::string& folder, std::uint32_t period, std::vector<Module> modules)
    : modules_(std::move(modules)), period_(period), started_(microseconds()) {
  const std::string name = std::to_string(getpid()) + "-" + std::to_string(started_) + ".trace";
  path_ = std::filesystem::absolute(folder) / name;
  waiting_ = "ouroboros-trace 1\n";
  for (const Module& module : modules_) {
    std::string path = module.path;
    std::replace(path.begin(), path.end(), '\n', '?');
    waiting_ += "module " + (module.build.empty() ? "-" : module.build) + " " + path + "\n";
  }
  flush();
}

// At random, because a fixed step could keep time with the program's own loop.
bool Tracer::draws() const {
  if (dice == 0) dice = address_of(&dice) ^ microseconds();
  dice = dice * 6364136223846793005 + 1442695040888963407;
  return (dice >> 32) * period_ >> 32 == 0;
}

template <class Work>
void Tracer::locked(Work work) noexcept {
  if (const std::lock_guard held(lock_); !failed_) {
    try {
      work();
    } catch (const std::exception& error) {
      failed_ = true;
      warn({"the trace stops here: ", error.what()});
    }
  }
}

std::string Tracer::stack_text(Call call) const {
  std::string text;
  if (!can_read_stack(call)) return text;
  each_frame(call, [&](std::uintptr_t address, std::uintptr_t) {
    for (std::size_t k = 0; k < modules_.size(); ++k) {
      if (!modules_[k].mapped.holds(address - 1)) continue;
      text += " " + std::to_string(k) + "+" + hexadecimal(address - 1 - modules_[k].base);
      break;
    }
    return true;
  });
  return text;
}

void Tracer::born(void* object, std::size_t size, Call call) noexcept {
  std::uint64_t number = 0;
  try {
    const std::string text = stack_text(call);  // The unwinder may wait for the dynamic loader.
    locked([&] {
      const auto [stack, is_new] = stacks_.try_emplace(text, stacks_.size());
      if (is_new) waiting_ += "stack" + text + "\n";
      write_event("new " + std::to_string(stack->second) + " " + std::to_string(size));
      number = ++births_;
    });
  } catch (const std::bad_alloc&) {
    return;
  }
  follow(object, number);
}

std::uint64_t Tracer::forget(void* object) noexcept {
  std::uint64_t number = 0;
  locked([&] {
    if (const auto found = numbers_.extract(object)) {
      --followed_[place_of(address_of(object), kFilterBits)];
      number = found.mapped();
    }
  });
  return number;
}

void Tracer::follow(void* object, std::uint64_t number) noexcept {
  if (number == 0) return;
  locked([&] {
    numbers_[object] = number;
    ++followed_[place_of(address_of(object), kFilterBits)];
  });
}

void Tracer::died(std::uint64_t number) noexcept {
  if (number != 0) locked([&] { write_event("free " + std::to_string(number - 1)); });
}

void Tracer::write_event(const std::string& event) {
  waiting_ += event + " " + std::to_string(microseconds() - started_) + "\n";
  flush();  // At once, because the program may end by a signal.
}

void Tracer::flush() {
  if (const int error = append_to_file(path_.c_str(), waiting_)) {
    throw std::system_error(error, std::generic_category(), "cannot write " + path_);
  }
  waiting_.clear();
}

}  // namespace ouro::allocator
