#include "bundle/json.h"

#include <algorithm>

#include "error.h"

namespace ouro {
namespace {

void append_utf8(std::uint32_t code, std::string& out) {
  constexpr std::uint32_t kLead[] = {0x00, 0xC0, 0xE0, 0xF0};
  const int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  out += static_cast<char>(kLead[more] | (code >> (6 * more)));
  for (int k = more - 1; k >= 0; --k) out += static_cast<char>(0x80 | ((code >> (6 * k)) & 0x3F));
}

}  // namespace

void Json::fail(const std::string& reason) const {
  throw Error(status_, what_ + ", byte " + std::to_string(at_) + ": " + reason);
}

void Json::skip_space() { at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size()); }

char Json::take() {
  if (at_ == text_.size()) fail("the text ends inside a string");
  return text_[at_++];
}

bool Json::accept(char token) {
  skip_space();
  if (at_ == text_.size() || text_[at_] != token) return false;
  ++at_;
  return true;
}

void Json::expect(char token) {
  if (!accept(token)) fail(std::string("expected '") + token + "'");
}

void Json::end() {
  skip_space();
  if (at_ != text_.size()) fail("unexpected text after the end");
}

Json& Json::key(char before, std::string_view name) {
  if (!accept(before) || string() != name) fail("expected the key " + quoted(name));
  expect(':');
  return *this;
}

Json& Json::first(std::string_view key) { return this->key('{', key); }
Json& Json::next(std::string_view key) { return this->key(',', key); }

bool Json::has_next(std::string_view key) {
  const std::size_t start = at_;
  if (accept(',') && string() == key && accept(':')) return true;
  at_ = start;
  return false;
}

std::uint32_t Json::code_unit() {
  std::uint32_t unit = 0;
  for (int k = 0; k < 4; ++k) {
    const std::size_t digit = std::string_view("0123456789abcdefABCDEF").find(take());
    if (digit == std::string_view::npos) fail("\\u needs four hexadecimal digits");
    unit = unit * 16 + static_cast<std::uint32_t>(digit < 16 ? digit : digit - 6);
  }
  return unit;
}

void Json::append_escape(std::string& out) {
  const char letter = take();
  const std::size_t simple = std::string_view("\"\\/bfnrt").find(letter);
  if (simple != std::string_view::npos) {
    out += "\"\\/\b\f\n\r\t"[simple];
    return;
  }
  if (letter != 'u') fail("unknown escape");
  std::uint32_t code = code_unit();
  if (code >= 0xD800 && code < 0xDC00) {
    if (take() != '\\') fail("half of a surrogate pair");
    if (take() != 'u') fail("half of a surrogate pair");
    const std::uint32_t low = code_unit();
    if (low < 0xDC00 || low >= 0xE000) fail("half of a surrogate pair");
    code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
  } else if (code == 0 || (code >= 0xDC00 && code < 0xE000)) {
    fail("a null character, or half of a surrogate pair");
  }
  append_utf8(code, out);
}

std::string Json::string() {
  expect('"');
  std::string out;
  for (char c = take(); c != '"'; c = take()) {
    if (c == '\\') {
      append_escape(out);
    } else if (c < ' ' || c > '~') {
      fail("a character outside printable ASCII must be written as a \\u escape");
    } else {
      out += c;
    }
  }
  return out;
}

std::string_view Json::number() {
  skip_space();
  const std::size_t start = at_;
  at_ = std::min(text_.find_first_not_of("0123456789+-.eE", at_), text_.size());
  if (at_ == start) fail("expected a number");
  return text_.substr(start, at_ - start);
}

std::uint64_t Json::count() {
  const std::string_view digits = number();
  if (digits.size() > 18 || digits.find_first_not_of("0123456789") != std::string_view::npos) {
    fail("expected a whole number below 10^18");
  }
  if (digits.size() > 1 && digits.front() == '0') fail("expected a whole number, not a leading 0");
  std::uint64_t value = 0;
  for (const char digit : digits) value = value * 10 + static_cast<std::uint64_t>(digit - '0');
  return value;
}

bool Json::boolean() {
  skip_space();
  for (const std::string_view word : {"false", "true"}) {
    if (text_.substr(at_, word.size()) == word) {
      at_ += word.size();
      return word == "true";
    }
  }
  fail("expected true or false");
}

bool Json::accept_null() {
  skip_space();
  const bool is_null = text_.substr(at_, 4) == "null";
  at_ += is_null ? 4 : 0;
  return is_null;
}

std::string Json::token() {
  skip_space();
  if (at_ == text_.size()) fail("the text ends too soon");
  if (text_[at_] == '"') return '"' + string();
  const std::size_t start = at_;
  at_ = std::clamp(text_.find_first_of("{}[],:\" \t\r\n", at_), at_ + 1, text_.size());
  return std::string(text_.substr(start, at_ - start));
}

std::string quoted(std::string_view name) {
  std::size_t size = std::min<std::size_t>(name.size(), 80);
  while (size > 0 && size < name.size() && (name[size] & 0xC0) == 0x80) --size;  // Whole letters.
  std::string out(name.substr(0, size));
  for (char& c : out) {
    if (static_cast<unsigned char>(c) < ' ') c = '?';
  }
  return "'" + out + (size < name.size() ? "...'" : "'");
}

}  // namespace ouro
