// Two stages over sorted numbers, checked and laid out for a kernel.
#pragma once

#include <vector>

#include "keys.h"
#include "tables.h"

namespace ouro::index {

struct KernelChoice {
  const char* name;
  Kernel (*make)(std::size_t, ouro_key_type);  // Null if this CPU cannot run it.
};
KernelChoice choose_kernel(const ouro_options* options);

class NumberIndex {
 public:
  // Throws ouroboros::Error. `keys` are sorted; with none, only `predict` may be called.
  NumberIndex(Stage router, Stage second, const ouro_keys* keys, KernelChoice choice);
  NumberIndex(const NumberIndex&) = delete;
  NumberIndex& operator=(const NumberIndex&) = delete;

  const Stage& router() const { return router_; }  // Both with their last keys padded.
  const Stage& second() const { return second_; }
  std::size_t bytes() const;

  Tables tables{};
  Kernel kernel{};

 private:
  Stage router_, second_;
  std::vector<Key> few_keys_;  // A padded copy, if one step would read past the host's.
};

}  // namespace ouro::index
