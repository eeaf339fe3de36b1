// The exact decimal numbers of a spec.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

namespace ouro {

struct Interval {
  double low = 0;
  double high = 0;
};

class Decimal {
 public:
  Decimal() = default;  // Zero.

  // A JSON number of at most 200 digits that is zero or, in size, from 10^-100 up to 10^100.
  static std::optional<Decimal> parse(std::string_view text);
  static Decimal power_of_ten(int exponent);
  static Decimal of(std::int64_t digits, int exponent = 0);  // digits * 10^exponent

  int sign() const { return digits_.empty() ? 0 : (negative_ ? -1 : 1); }
  bool is_whole() const { return exponent_ >= 0; }
  int decimal_places() const { return is_whole() ? 0 : -exponent_; }
  // At least its digits when it is written out, with no exponent.
  std::size_t length() const {
    return digits_.size() + static_cast<std::size_t>(std::abs(exponent_));
  }

  // Doubles with low <= this <= high: one double for whole numbers to 2^53 and short fractions that
  // a double holds, and otherwise no further than two steps from this. Needs round-to-nearest.
  Interval enclosure() const;

  double nearest() const;  // Inside the enclosure and, unlike its ends, never out of order.

  Decimal operator-() const;
  Decimal magnitude() const { return negative_ ? -*this : *this; }
  friend Decimal operator+(const Decimal& a, const Decimal& b);
  friend Decimal operator*(const Decimal& a, const Decimal& b);
  friend int compare(const Decimal& a, const Decimal& b);  // The sign of a - b.
  friend bool operator==(const Decimal& a, const Decimal& b) { return compare(a, b) == 0; }
  friend bool operator<(const Decimal& a, const Decimal& b) { return compare(a, b) < 0; }
  friend bool operator<=(const Decimal& a, const Decimal& b) { return compare(a, b) <= 0; }

 private:
  Decimal(bool negative, std::string digits, int exponent);
  int order() const { return static_cast<int>(digits_.size()) + exponent_; }

  // The value is digits * 10^exponent. There is no zero at either end of the digits.
  std::string digits_;
  int exponent_ = 0;
  bool negative_ = false;
};

}  // namespace ouro
