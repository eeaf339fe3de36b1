// The executable and the libraries that a process started with.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ouro::allocator {

struct Range {
  std::uintptr_t begin = 0, end = 0;

  bool holds(std::uintptr_t address) const { return address - begin < end - begin; }
};

// An address less `base` is the same in every run of the same build.
struct Module {
  std::string path;
  std::string build;  // The first 16 hexadecimal digits of its GNU build ID; empty if it has none.
  std::uintptr_t base = 0;
  Range mapped;
};

// The executable comes first.
std::vector<Module> loaded_modules();

}  // namespace ouro::allocator
