// Exact decimals: their grammar, order, sums, products and enclosures.
#include "spec/decimal.h"

#include <cmath>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

#include "expect.h"

namespace {

using ouro::Decimal;
using ouro::Interval;

Decimal number(const std::string& text) {
  const std::optional<Decimal> value = Decimal::parse(text);
  expect_at(value.has_value(), text.c_str(), __FILE__, __LINE__);
  return value.value_or(Decimal());
}

// All digits of a double. From 1e-50 up to 1e100 there are fewer than 200.
Decimal exactly(double value) {
  char text[256];
  std::snprintf(text, sizeof text, "%.199e", value);
  return number(text);
}

void test_grammar() {
  for (const char* text :
       {"",    "-",     "+1",    "--1",   "01", "-01", ".5",   "1.",  "1.e2", "1e",
        "1e+", "1e+-2", "1e2.5", "1.2.3", " 1", "1 ",  "0x10", "1_0", "nan",  "inf"}) {
    expect_at(!Decimal::parse(text), text, __FILE__, __LINE__);
  }
  for (const char* text : {"150.0", "1.5e2", "1.5E+2", "15000e-2", "0.0015e0005"}) {
    EXPECT(number(text) == number("150"));
  }
  for (const char* text : {"0", "-0", "0.000", "-0e9999"}) EXPECT(number(text).sign() == 0);
}

void test_limits() {
  EXPECT(Decimal::parse("1e-100") && Decimal::parse("-9.99e99"));
  EXPECT(!Decimal::parse("9.99e-101") && !Decimal::parse("1e100"));
  EXPECT(!Decimal::parse("1e4294967297") && !Decimal::parse("1e-9999"));
  EXPECT(Decimal::parse("0." + std::string(200, '7')).has_value());
  EXPECT(!Decimal::parse("0." + std::string(201, '7')));
}

void test_order() {
  const std::vector<std::string> rising = {"-1e99",
                                           "-10",
                                           "-9.99",
                                           "-0.11",
                                           "-0.1",
                                           "-1e-100",
                                           "0",
                                           "1e-100",
                                           "0.09",
                                           "0.1",
                                           "0.100000000000000000000000000001",
                                           "0.11",
                                           "1",
                                           "2",
                                           "10",
                                           "19",
                                           "1e99"};
  for (std::size_t a = 0; a < rising.size(); ++a) {
    for (std::size_t b = 0; b < rising.size(); ++b) {
      EXPECT(compare(number(rising[a]), number(rising[b])) == (a > b) - (a < b));
    }
  }
}

void test_parts() {
  EXPECT(number("1.50e1").is_whole() && number("0").is_whole() && !number("15e-1").is_whole());
  EXPECT(number("0.9750").decimal_places() == 3 && number("100").decimal_places() == 0);
  EXPECT(-number("2.5") == number("-2.5") && (-Decimal()).sign() == 0);
  EXPECT(number("-2.5").magnitude() == number("2.5"));
  EXPECT(Decimal::power_of_ten(-3) == number("0.001"));
}

void test_sums() {
  std::mt19937_64 random(2);
  for (int round = 0; round < 20000; ++round) {
    const auto some = [&] {
      return static_cast<std::int64_t>(random() >> (34 + random() % 30)) *
             (random() % 2 == 0 ? 1 : -1);
    };
    const std::int64_t a = some(), b = round % 16 == 0 ? -1000 * a : some();
    const int exponent = round % 41 - 20;
    EXPECT(Decimal::of(a, exponent + 3) + Decimal::of(b, exponent) ==
           Decimal::of(1000 * a + b, exponent));
  }
  EXPECT(number("1e30") + number("-1e-3") == number("999999999999999999999999999999.999"));
}

void test_products() {
  EXPECT(number("0.1") * number("3") == number("0.3"));
  EXPECT(number("-2.5") * number("-0.4") == number("1"));
  EXPECT((number("-7") * Decimal()).sign() == 0);
  const Decimal nines = number(std::string(50, '9'));
  EXPECT(nines * nines == number(std::string(49, '9') + "8" + std::string(49, '0') + "1"));
  std::mt19937_64 random(1);
  for (int round = 0; round < 2000; ++round) {
    const auto a = static_cast<long long>(random() >> 33U) - (1LL << 30U);
    const auto b = static_cast<long long>(random() >> 33U) - (1LL << 30U);
    EXPECT(number(std::to_string(a) + "e-7") * number(std::to_string(b) + "e3") ==
           number(std::to_string(a * b) + "e-4"));
  }
}

void expect_tight_enclosure(const std::string& text) {
  const Decimal value = number(text);
  const Interval range = value.enclosure();
  const double two_steps = std::nextafter(std::nextafter(range.low, 1e300), 1e300);
  expect_at(exactly(range.low) <= value && value <= exactly(range.high) && range.high <= two_steps,
            text.c_str(), __FILE__, __LINE__);
}

void test_enclosures() {
  for (const char* text : {"0", "-3", "0.5", "0.0009765625", "999999999999999", "1e22"}) {
    const Interval range = number(text).enclosure();
    EXPECT(range.low == range.high && exactly(range.low) == number(text));
  }
  for (const char* text : {"0.1", "-0.7", "1e23", "9007199254740993", "9999999999999999999",
                           "18446744073709551621", "1.0000000000000000000001", "9e99"}) {
    expect_tight_enclosure(text);
  }
  // Multiples of powers of five, because those are the fractions that a double may hold.
  std::mt19937_64 random(2);
  for (int round = 0; round < 20000; ++round) {
    std::uint64_t digits = random();
    digits >>= random() % 64;
    for (auto fives = random() % 24; fives > 0 && digits < UINT64_MAX / 5; --fives) digits *= 5;
    const int exponent = static_cast<int>(random() % 50) - 25;
    expect_tight_enclosure((round % 2 != 0 ? "-" : "") + std::to_string(digits) + "e" +
                           std::to_string(exponent));
  }
}

}  // namespace

int main() {
  test_grammar();
  test_limits();
  test_order();
  test_parts();
  test_sums();
  test_products();
  test_enclosures();
  return verdict();
}
