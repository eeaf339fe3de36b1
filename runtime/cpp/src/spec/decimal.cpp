#include "spec/decimal.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <utility>
#include <vector>

namespace ouro {
namespace {

constexpr std::size_t kMaxDigits = 200;
constexpr int kMaxOrder = 100;

bool take(std::string_view& text, char letter) {
  if (text.empty() || text.front() != letter) return false;
  text.remove_prefix(1);
  return true;
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

// digits * 10^exponent = (digits * 5^exponent) * 2^exponent, which is a double if the first factor
// is a whole number of at most 53 bits.
bool fits_double(const std::string& digits, int exponent) {
  constexpr std::uint64_t kLargest = std::uint64_t{1} << 53;
  if (digits.size() > 19) return false;
  std::uint64_t whole = std::strtoull(digits.c_str(), nullptr, 10);
  for (; exponent < 0; ++exponent) {
    if (whole % 5 != 0) return false;
    whole /= 5;
  }
  for (; exponent > 0 && whole <= kLargest; --exponent) whole *= 5;
  return whole <= kLargest;
}

}  // namespace

Decimal::Decimal(bool negative, std::string digits, int exponent) : digits_(std::move(digits)) {
  digits_.erase(0, digits_.find_first_not_of('0'));
  if (digits_.empty()) return;
  for (; digits_.back() == '0'; ++exponent) digits_.pop_back();
  exponent_ = exponent;
  negative_ = negative;
}

Decimal Decimal::power_of_ten(int exponent) { return {false, "1", exponent}; }

std::optional<Decimal> Decimal::parse(std::string_view text) {
  if (text.size() > 2 * kMaxDigits) return std::nullopt;
  const bool negative = take(text, '-');
  std::string digits(take_digits(text));
  if (digits.empty() || (digits.size() > 1 && digits.front() == '0')) return std::nullopt;
  int exponent = 0;
  if (take(text, '.')) {
    const std::string_view fraction = take_digits(text);
    if (fraction.empty()) return std::nullopt;
    digits += fraction;
    exponent = -static_cast<int>(fraction.size());
  }
  if (take(text, 'e') || take(text, 'E')) {
    const bool down = !take(text, '+') && take(text, '-');
    const std::string_view power = take_digits(text);
    if (power.empty() || power.size() > 4) return std::nullopt;
    int size = 0;
    for (const char digit : power) size = size * 10 + (digit - '0');
    exponent += down ? -size : size;
  }
  Decimal value(negative, std::move(digits), exponent);
  const bool in_range = value.order() > -kMaxOrder && value.order() <= kMaxOrder;
  if (!text.empty() || value.digits_.size() > kMaxDigits || !in_range) return std::nullopt;
  return value;
}

Decimal Decimal::of(std::int64_t digits, int exponent) {
  return {digits < 0, std::to_string(digits).substr(digits < 0 ? 1 : 0), exponent};
}

double Decimal::nearest() const {
  if (digits_.empty()) return 0;
  // With no decimal point in the text, the locale does not matter.
  const std::string text = (negative_ ? "-" : "") + digits_ + "e" + std::to_string(exponent_);
  return std::strtod(text.c_str(), nullptr);
}

Interval Decimal::enclosure() const {
  const double nearest = this->nearest();
  if (fits_double(digits_, exponent_)) return {nearest, nearest};
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return {std::nextafter(nearest, -kInfinity), std::nextafter(nearest, kInfinity)};
}

Decimal Decimal::operator-() const { return {!negative_, digits_, exponent_}; }

// The smaller in size is added to the larger, or taken from it, digit by digit from the last.
Decimal operator+(const Decimal& a, const Decimal& b) {
  const int exponent = std::min(a.exponent_, b.exponent_);
  const auto aligned = [&](const Decimal& x) {
    return x.digits_ + std::string(static_cast<std::size_t>(x.exponent_ - exponent), '0');
  };
  const bool a_leads = b.magnitude() <= a.magnitude();
  std::string digits = "0" + aligned(a_leads ? a : b);
  const std::string other = aligned(a_leads ? b : a);
  const int sign = a.negative_ == b.negative_ ? 1 : -1;
  int carry = 0;
  for (std::size_t k = 1; k <= digits.size(); ++k) {
    char& digit = digits[digits.size() - k];
    const int sum =
        digit - '0' + carry + (k <= other.size() ? sign * (other[other.size() - k] - '0') : 0);
    carry = sum < 0 ? -1 : sum / 10;
    digit = static_cast<char>('0' + sum - 10 * carry);
  }
  return {a_leads ? a.negative_ : b.negative_, std::move(digits), exponent};
}

Decimal operator*(const Decimal& a, const Decimal& b) {
  std::vector<int> columns(a.digits_.size() + b.digits_.size());
  for (std::size_t i = 0; i < a.digits_.size(); ++i) {
    for (std::size_t j = 0; j < b.digits_.size(); ++j) {
      columns[i + j + 1] += (a.digits_[i] - '0') * (b.digits_[j] - '0');
    }
  }
  std::string digits(columns.size(), '0');
  int carry = 0;
  for (std::size_t k = columns.size(); k-- > 0;) {
    carry += columns[k];
    digits[k] = static_cast<char>('0' + carry % 10);
    carry /= 10;
  }
  return {a.negative_ != b.negative_, std::move(digits), a.exponent_ + b.exponent_};
}

int compare(const Decimal& a, const Decimal& b) {
  if (a.sign() != b.sign()) return a.sign() < b.sign() ? -1 : 1;
  const int larger = a.order() != b.order() ? a.order() - b.order() : a.digits_.compare(b.digits_);
  return a.sign() * std::clamp(larger, -1, 1);
}

}  // namespace ouro
