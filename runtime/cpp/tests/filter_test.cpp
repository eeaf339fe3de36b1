// Filters from C and C++: those that another machine built, on every kernel and with flush-to-zero
// on or off; and plain ones that are built here.
#include <algorithm>
#include <cmath>
#include <exception>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "expect.h"
#include "flush_modes.h"
#include "ouroboros_filter.hpp"

namespace {

using ouroboros::Filter;

constexpr std::size_t kCount = 4000;

// As tests/sample_keys.py.
struct Samples {
  Samples() {
    for (std::uint64_t k = 0; k < kCount; ++k) {
      const std::uint64_t band = k / 80;
      const auto x = static_cast<double>(k % 80), feature = static_cast<double>(k % 50);
      rows.insert(rows.end(), {x / 4, x * x / 256 + static_cast<double>(band) / 32});
      integers.push_back((1ULL << 63) + (k % 2 << 50) + k * k * 977);
      texts += "key " + std::to_string(k);
      offsets.push_back(texts.size());
      features.insert(features.end(), {feature, 2 * feature + static_cast<double>(k % 3)});
    }
  }

  ouro_filter_keys of_rows() const { return {kCount, 2, rows.data(), nullptr, nullptr, nullptr}; }
  ouro_filter_keys of_integers() const {
    return {kCount, 0, nullptr, integers.data(), nullptr, nullptr};
  }
  ouro_filter_keys of_texts() const {
    return {kCount, 2, features.data(), nullptr, texts.data(), offsets.data()};
  }

  ouro_filter_keys of_bare_texts() const {
    return {kCount, 0, nullptr, nullptr, texts.data(), offsets.data()};
  }

  std::vector<double> rows, features;
  std::vector<std::uint64_t> integers;
  std::string texts;
  std::vector<std::size_t> offsets{0};
};

bool contains(const Filter& filter, const ouro_filter_keys& keys, std::size_t k) {
  if (keys.integers != nullptr) return filter.contains_uint64(keys.integers[k]);
  if (keys.offsets == nullptr) return filter.contains_row(keys.numbers + 2 * k);
  const std::string_view key(static_cast<const char*>(keys.bytes) + keys.offsets[k],
                             keys.offsets[k + 1] - keys.offsets[k]);
  return filter.contains_bytes(key, keys.numbers + keys.width * k);
}

// One at a time and as a batch, which must agree.
std::size_t count_found(const Filter& filter, const ouro_filter_keys& keys) {
  std::vector<std::uint8_t> answers(keys.count);
  filter.query(keys, answers.data());
  for (std::size_t k = 0; k < keys.count; ++k)
    EXPECT(contains(filter, keys, k) == (answers[k] == 1));
  return static_cast<std::size_t>(std::count(answers.begin(), answers.end(), 1));
}

void test_no_false_negatives(const std::string& path, const ouro_filter_keys& keys) {
  for (const char* kernel : {static_cast<const char*>(nullptr), "scalar"}) {
    ouroboros::Options options;
    options.kernel = kernel;
    for (const unsigned flush : kFlushModes) {
      const FloatMode mode(FE_TONEAREST, flush);
      const Filter filter = Filter::load(path, &keys, options);
      EXPECT(ouro_filter_keys_checked(filter.get()) == 1);
      EXPECT(count_found(filter, keys) == kCount);
    }
  }
}

void test_inserts(const std::string& path, const Samples& samples) {
  std::ifstream file(path, std::ios::binary);
  const std::string source(std::istreambuf_iterator<char>(file), {});
  Samples moved = samples;
  for (double& number : moved.rows) number += 100;
  const ouro_filter_keys old_keys = samples.of_rows(), new_keys = moved.of_rows();

  ouro_filter* refused = nullptr;
  EXPECT(ouro_filter_load(path.c_str(), &new_keys, nullptr, &refused, nullptr) == OURO_ERROR_PROOF);
  Filter filter = Filter::load_memory(source, nullptr);
  EXPECT(ouro_filter_keys_checked(filter.get()) == 0);
  EXPECT(count_found(filter, new_keys) < kCount / 50);
  filter.insert(new_keys);
  const Filter again = Filter::load_memory(filter.serialize(source), &new_keys);
  EXPECT(count_found(again, new_keys) == kCount && count_found(again, old_keys) == kCount);

  std::string grown = filter.serialize(source), room(2 * grown.size(), 0);
  std::size_t most = room.size();
  EXPECT(ouro_filter_serialize(Filter::load_memory(source, nullptr).get(), grown.data(),
                               grown.size(), room.data(), &most, nullptr) == OURO_ERROR_ARGUMENT);

  char small[8];
  std::size_t size = sizeof small;
  EXPECT(ouro_filter_serialize(filter.get(), source.data(), source.size(), small, &size, nullptr) ==
         OURO_ERROR_LIMIT);
  const double no_row[] = {NAN, 0};
  const ouro_filter_keys wrong_kind = samples.of_integers();
  EXPECT(!filter.contains_row(no_row) && ouro_filter_contains_uint64(filter.get(), 1) == -1);
  EXPECT(ouro_filter_load(path.c_str(), &wrong_kind, nullptr, &refused, nullptr) ==
         OURO_ERROR_ARGUMENT);
}

void test_building(const char* kind, const ouro_filter_keys& keys, const ouro_filter_keys& others) {
  for (const std::uint64_t capacity : {std::size_t{0}, kCount}) {
    const ouro_filter_settings settings{kind, 0.01, capacity, 5, nullptr};
    Filter built = Filter::build(&keys, settings);
    EXPECT(ouro_filter_keys_checked(built.get()) == 1 && count_found(built, keys) == kCount);
    EXPECT(count_found(built, others) > 15 && count_found(built, others) < 65);
    built.insert(others);
    EXPECT(count_found(Filter::load_memory(built.serialize(), &keys), others) == kCount);
    EXPECT(ouro_filter_expected_rate(built.get()) <= 0.011);

    ouro_filter_keys none{};
    none.width = keys.width;
    Filter empty = Filter::build(&none, settings);
    const std::string before = empty.serialize();
    EXPECT(count_found(empty, keys) == 0);
    empty.insert(keys);
    const std::string after = empty.serialize(before);
    EXPECT(after == empty.serialize() && count_found(empty, keys) == kCount);
    EXPECT((after.size() < before.size() + 64) == (capacity != 0));
    // The keys in `after` would be lost.
    std::string room(2 * after.size(), 0);
    std::size_t size = room.size();
    EXPECT(ouro_filter_serialize(Filter::load_memory(before, nullptr).get(), after.data(),
                                 after.size(), room.data(), &size, nullptr) == OURO_ERROR_ARGUMENT);
  }
}

void test_bad_settings(const ouro_filter_keys& rows) {
  const auto status = [](const ouro_filter_keys* keys, const ouro_filter_settings& settings) {
    ouro_filter* filter = nullptr;
    const ouro_status result = ouro_filter_build(keys, &settings, &filter, nullptr);
    EXPECT((filter != nullptr) == (result == OURO_OK));
    ouro_filter_free(filter);
    return result;
  };
  EXPECT(status(nullptr, {"bytes", 0.01, 0, 0, nullptr}) == OURO_OK);
  EXPECT(status(&rows, {"columns", 0.01, 0, 0, "gr\xC3\xB6\n\"b\""}) == OURO_OK);
  for (const ouro_filter_settings& settings :
       std::vector<ouro_filter_settings>{{nullptr, 0.01, 0, 0, nullptr},
                                         {"words", 0.01, 0, 0, nullptr},
                                         {"uint64", 0.01, 0, 0, nullptr},
                                         {"columns", 0, 0, 0, nullptr},
                                         {"columns", NAN, 0, 0, nullptr},
                                         {"columns", 0.01, UINT64_MAX, 0, nullptr},
                                         {"columns", 0.01, 0, 0, "a"},
                                         {"columns", 0.01, 0, 0, "a\na"},
                                         {"columns", 0.01, 0, 0, "a\n\xC3"}}) {
    EXPECT(status(&rows, settings) == OURO_ERROR_ARGUMENT);
  }
  const double no_row[] = {NAN, 0};
  const ouro_filter_keys with_nan{1, 2, no_row, nullptr, nullptr, nullptr};
  EXPECT(status(&with_nan, {"columns", 0.01, 0, 0, nullptr}) == OURO_ERROR_NAN);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string prefix = std::string(argv[argc - 1]) + "/v1_filter_";
  const Samples samples;
  test_no_false_negatives(prefix + "columns.ouro", samples.of_rows());
  test_no_false_negatives(prefix + "plain.ouro", samples.of_rows());
  test_no_false_negatives(prefix + "uint64.ouro", samples.of_integers());
  test_no_false_negatives(prefix + "bytes.ouro", samples.of_texts());
  test_inserts(prefix + "columns.ouro", samples);
  const std::string later = std::string(argv[argc - 1]) + "/v2_filter_";
  test_no_false_negatives(later + "plain_fuse.ouro", samples.of_integers());
  test_no_false_negatives(later + "plain_blocked.ouro", samples.of_bare_texts());
  test_no_false_negatives(later + "table_columns.ouro", samples.of_rows());
  test_no_false_negatives(later + "table_uint64.ouro", samples.of_integers());
  test_no_false_negatives(later + "table_bytes.ouro", samples.of_bare_texts());
  test_inserts(later + "table_columns.ouro", samples);

  Samples others = samples;
  for (double& number : others.rows) number += 100;
  for (std::uint64_t& integer : others.integers) ++integer;
  std::replace(others.texts.begin(), others.texts.end(), 'k', 'K');
  test_building("columns", samples.of_rows(), others.of_rows());
  test_building("uint64", samples.of_integers(), others.of_integers());
  test_building("bytes", samples.of_bare_texts(), others.of_bare_texts());
  test_bad_settings(samples.of_rows());
  return verdict();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return EXIT_FAILURE;
}
