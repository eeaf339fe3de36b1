// A pull reader for the JSON that bundles use. The caller says what must come next, so there is no
// tree in memory and no recursion. Text is ASCII; other characters are written as \u escapes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "ouroboros.h"

namespace ouro {

class Json {
 public:
  // Faults are thrown with `status`, and name the text as `what`.
  Json(std::string_view text, std::string what, ouro_status status)
      : text_(text), what_(std::move(what)), status_(status) {}

  void expect(char token);
  bool accept(char token);
  std::string string();
  std::string_view number();  // Unconverted, so that no digit is lost.
  std::uint64_t count();      // A whole number, below 10^18.
  bool boolean();
  bool accept_null();
  std::string token();  // Whatever is next. A string comes decoded, after one quotation mark.
  void end();           // Only white space may remain.

  // For an object whose keys have a fixed order: `{"key":` and `,"key":`.
  Json& first(std::string_view key);
  Json& next(std::string_view key);
  bool has_next(std::string_view key);  // For a key that may be absent.

  template <class ReadItem>
  void array(ReadItem read_item) {
    expect('[');
    if (accept(']')) return;
    do {
      read_item();
    } while (accept(','));
    expect(']');
  }

  template <class ReadValue>
  void object(ReadValue read_value) {
    expect('{');
    if (accept('}')) return;
    do {
      const std::string key = string();
      expect(':');
      read_value(key);
    } while (accept(','));
    expect('}');
  }

  std::size_t position() const { return at_; }
  [[noreturn]] void fail(const std::string& reason) const;

 private:
  void skip_space();
  char take();
  Json& key(char before, std::string_view name);
  std::uint32_t code_unit();
  void append_escape(std::string& out);

  std::string_view text_;
  std::string what_;
  ouro_status status_;
  std::size_t at_ = 0;
};

// A name from a file, shortened and made safe to print inside a message.
std::string quoted(std::string_view name);

}  // namespace ouro
