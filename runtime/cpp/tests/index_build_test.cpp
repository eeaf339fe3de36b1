// Indexes that are built from C++, over each type of key, against std::equal_range.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <string>
#include <vector>

#include "expect.h"
#include "ouroboros_index.hpp"

namespace {

using ouroboros::IndexOf;
std::mt19937_64 random_bits(0);  // NOLINT(cert-msc32-c,cert-msc51-cpp,cert-err58-cpp): runs repeat.

template <class Key>
Key as_key(const Key& key) {
  return key;
}
ouro_bytes as_key(const std::string& key) { return {key.data(), key.size()}; }

template <class Value>
void expect_exact(std::vector<Value> values, std::vector<Value> queries) {
  using Key = decltype(as_key(values[0]));
  std::sort(values.begin(), values.end());
  queries.insert(queries.end(), values.begin(), values.end());
  std::vector<Key> keys, asked;
  for (const Value& value : values) keys.push_back(as_key(value));
  for (const Value& value : queries) asked.push_back(as_key(value));
  for (const char* kernel : {"scalar", "avx2", "avx512"}) {
    ouroboros::Options options;
    options.kernel = kernel;
    for (const std::size_t epsilon : {1U, 8U, 16U, 32U, 100U}) try {
        const auto built = IndexOf<Key>::build(keys.data(), keys.size(), epsilon, options);
        const auto index =
            IndexOf<Key>::load_memory(built.serialize(), keys.data(), keys.size(), options);
        EXPECT(std::strcmp(ouro_index_digest(built.get()), ouro_index_digest(index.get())) == 0);
        std::vector<std::size_t> batched(asked.size());
        index.lower_bounds(asked.data(), asked.size(), batched.data());
        for (std::size_t k = 0; k < asked.size(); ++k) {
          const auto [first, end] = std::equal_range(values.begin(), values.end(), queries[k]);
          const auto below = static_cast<std::size_t>(first - values.begin());
          const ouro_span window = index.window(asked[k]), equal = index.range(asked[k], asked[k]);
          EXPECT(built.lower_bound(asked[k]) == below && batched[k] == below &&
                 equal.begin == below);
          EXPECT(equal.end == static_cast<std::size_t>(end - values.begin()));
          EXPECT(window.begin <= below && below <= window.end &&
                 window.end - window.begin <= 2 * epsilon);
        }
      } catch (const ouroboros::Error& error) {
        EXPECT(error.status() == OURO_ERROR_UNSUPPORTED);
      }
  }
}

template <class Draw>
void expect_exact_on(Draw draw) {
  for (const std::size_t count : {0U, 1U, 15U, 70U, 1500U}) {
    std::vector<decltype(draw())> values(count), queries(300);
    std::generate(values.begin(), values.end(), draw);
    std::generate(queries.begin(), queries.end(), draw);
    expect_exact(values, queries);
  }
}

std::uint64_t any_bits() {
  const std::uint64_t bits = random_bits() >> random_bits() % 64;
  const std::uint64_t all[] = {bits, ~bits, bits ^ 1ULL << 63, ~bits ^ 1ULL << 63};
  return all[random_bits() % 4];
}

// With both zeros, subnormals and infinities.
double any_double() {
  const std::uint64_t bits = any_bits();
  double number = 0;
  std::memcpy(&number, &bits, sizeof number);
  return std::isnan(number) ? std::copysign(bits % 2 == 0 ? HUGE_VAL : 0.0, number) : number;
}

// Few different pieces, so that texts share prefixes of every length, and end in zeros.
std::string any_text() {
  const std::string pieces[] = {std::string(1, '\0'), "a",      "\xff", "/usr/share/doc/",
                                std::string(7, '\0'), "abcdefg"};
  std::string text;
  for (auto count = random_bits() % 7; count > 0; --count) text += pieces[random_bits() % 6];
  return random_bits() % 4 == 0 ? text.substr(0, random_bits() % (text.size() + 1)) : text;
}

ouro_status status_of(const ouro_keys& keys, std::size_t epsilon = 0) {
  ouro_index* index = nullptr;
  const ouro_status status = ouro_index_build(&keys, epsilon, nullptr, &index, nullptr);
  ouro_index_free(index);
  return status;
}

// So many keys get another search.
template <class Key>
void test_large() {
  std::vector<Key> keys(1 << 22);
  Key next = std::is_signed_v<Key> ? static_cast<Key>(-(1 << 22)) : 1;
  for (Key& key : keys) key = next += static_cast<Key>(random_bits() % 4);
  const auto index = IndexOf<Key>::build(keys.data(), keys.size());
  std::vector<Key> queries{keys.front() - 1, 0, keys.back(), keys.back() + 1};
  for (std::size_t at = 0; at < keys.size(); at += 997) queries.push_back(keys[at] + 1);
  for (const Key key : queries) {
    EXPECT(keys.data() + index.lower_bound(key) ==
           std::lower_bound(keys.data(), keys.data() + keys.size(), key));
  }
}

void test_refusals() {
  const double numbers[] = {1, 0, -0.0, NAN};
  EXPECT(status_of({OURO_KEY_FLOAT64, 2, numbers + 1}) == OURO_OK);
  for (const ouro_keys& keys : {ouro_keys{OURO_KEY_FLOAT64, 2, numbers},
                                {OURO_KEY_FLOAT64, 2, numbers + 2},
                                {OURO_KEY_INT64, 1, nullptr}}) {
    EXPECT(status_of(keys) == OURO_ERROR_ARGUMENT);
  }
  EXPECT(status_of({OURO_KEY_FLOAT64, 1, numbers}, (1 << 20) + 1) == OURO_ERROR_ARGUMENT);
  const ouro_bytes texts[] = {{nullptr, 0}, {"b", 1}, {"a", 1}};
  EXPECT(status_of({OURO_KEY_BYTES, 2, texts}) == OURO_OK &&
         status_of({OURO_KEY_BYTES, 3, texts}) == OURO_ERROR_ARGUMENT);

  const auto index = IndexOf<double>::build(numbers, 1);
  EXPECT(index.lower_bound(NAN) == SIZE_MAX && index.lower_bound(-NAN) == SIZE_MAX);
  EXPECT(ouro_index_lower_bound(index.get(), 1) == SIZE_MAX &&
         ouro_index_lower_bound_bytes(index.get(), "", 0) == SIZE_MAX);
  const std::string bundle = index.serialize();
  const ouro_keys others{OURO_KEY_INT64, 1, numbers};
  ouro_index* opened = nullptr;
  EXPECT(ouro_index_open_memory(bundle.data(), bundle.size(), &others, nullptr, &opened, nullptr) ==
         OURO_ERROR_PROOF);

  std::size_t position = 0;
  const ouro_keys in_place{OURO_KEY_FLOAT64, 1, &position};
  EXPECT(ouro_index_search(index.get(), &in_place, 1, &position) == OURO_ERROR_ARGUMENT);
  const ouro_bytes nowhere{nullptr, 3};
  const auto of_texts = IndexOf<ouro_bytes>::build(texts, 2);
  EXPECT(of_texts.lower_bound(nowhere) == SIZE_MAX && of_texts.window(nowhere).end == SIZE_MAX);
}

}  // namespace

int main() try {
  expect_exact_on(any_bits);
  expect_exact_on([] { return static_cast<std::int64_t>(any_bits()); });
  expect_exact_on(any_double);
  expect_exact_on(any_text);
  expect_exact_on([] { return std::string(300, 'x') + any_text(); });
  test_large<std::uint64_t>();
  test_large<std::int64_t>();
  test_large<double>();
  test_refusals();
  return verdict();
} catch (const std::exception&) {
  return EXIT_FAILURE;
}
