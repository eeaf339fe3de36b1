// A tree of stages over sorted byte strings, checked and laid out for lookups. stage.h has its
// form.
//
// A node skips the bytes that all its keys share, and reads the next 7, with how many are left, as
// one number: a chunk. So a long prefix costs one comparison, and no wider search. The check
// confirms each node's stage over its keys' chunks, its skipped bytes, and that the keys of any
// chunk either fit the window or are exactly those of the next node.
#pragma once

#include <string_view>
#include <vector>

#include "keys.h"
#include "stage.h"

namespace ouro::index {

class TextIndex {
 public:
  // Throws ouroboros::Error. `keys` are sorted; with none, only `window` may be called.
  TextIndex(Stage stages, Nodes nodes, std::size_t key_count, const ouro_keys* keys);

  ouro_span window(std::string_view key) const noexcept { return locate(key).window; }
  std::size_t lower_bound(std::string_view key) const noexcept;

  // As they were given.
  Stage stages() const;
  Nodes nodes() const;
  std::size_t bytes() const;

 private:
  struct Node {
    std::uint32_t first_segment, segments, begin, end;
    std::size_t skipped_at, skip;
  };
  struct Found {
    ouro_span window;
    std::size_t depth;  // The keys in the window agree with the query before this.
  };

  // The form of a segment that leads to a node. Its `top` is then that node's number.
  static constexpr std::uint32_t kLeadsOn = UINT32_MAX;

  std::string_view skipped(const Node& node) const noexcept {
    return {reinterpret_cast<const char*>(skipped_.data()) + node.skipped_at, node.skip};
  }
  Stage stage_of(const Node& node) const;
  void lay_out(const Nodes& given, std::size_t key_count);
  void check_against_keys(const Nodes& given) const;
  Found locate(std::string_view key) const noexcept;

  Stage stages_;
  std::vector<Node> nodes_;
  std::vector<std::uint8_t> skipped_;
  const ouro_bytes* keys_ = nullptr;
};

}  // namespace ouro::index
