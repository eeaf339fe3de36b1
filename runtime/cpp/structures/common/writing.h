// Writes a bundle that is no model (docs/reference/format.md). Nothing here is trusted.
#pragma once

#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

#include "ouroboros.hpp"
#include "ouroboros_parts.h"

namespace ouro::structure {

// With its quotes, in ASCII. The text is well-formed UTF-8, as the runtime's reader gives it.
std::string json_string(const std::string& utf8);

// `size` is the room in `buffer`, and receives the file's size. With a null `buffer`, that is all.
void hand_over(const std::string& file, void* buffer, std::size_t& size);

class Writer {
 public:
  explicit Writer(const std::string& kind) { add("kind", kind); }

  void add(const std::string& key, const std::string& text) {
    texts_ += "," + json_string(key) + ":" + json_string(text);
  }

  // To keep them all aligned, add the tensors with the widest elements first.
  template <class Element>
  void add(const std::string& name, const std::vector<Element>& values) {
    const char* type =
        std::is_floating_point_v<Element> ? "F" : (std::is_signed_v<Element> ? "I" : "U");
    add_tensor(name, type + std::to_string(8 * sizeof(Element)), values.size(),
               {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Element)});
  }

  std::string finish() const;

 private:
  void add_tensor(const std::string& name, const std::string& type, std::size_t count,
                  std::string_view bytes);

  std::string texts_, tensors_, data_;
};

}  // namespace ouro::structure
