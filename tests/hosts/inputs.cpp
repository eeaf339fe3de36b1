// A host that passes categories, missing values and dates. samples.py writes its bundles.
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <string>

#include "ouroboros.hpp"

#define EXPECT(condition) \
  if (!(condition)) return std::fprintf(stderr, "line %d: %s\n", __LINE__, #condition)

namespace {

constexpr double kDay = 1704067200;

bool is_refused(ouroboros::Slot& slot, const std::string& path) {
  try {
    slot.replace(path);
    return false;
  } catch (const ouroboros::Error& error) {
    return error.status() == OURO_ERROR_REQUIREMENT;
  }
}

int run(const std::string& folder) {
  ouroboros::Options options;
  options.clamp = 1;
  const auto model = ouroboros::Model::load(folder + "/table.ouro", options);
  EXPECT(model.needs_double() && model.category_code(0, "rent") == 1);
  EXPECT(model.category_code(0, "Rent") == -1 && model.category_code(1, "rent") == -1);
  EXPECT(model.category_code(9, "rent") == -1 && model.category_code(0, nullptr) == -1);
  EXPECT(ouro_category_count(model.get(), 0) == 4 && !ouro_category_name(model.get(), 0, 4));
  EXPECT(ouro_may_be_missing(model.get(), 1) && !ouro_may_be_missing(model.get(), 2));

  const double rows[] = {1, NAN, 3, kDay + 300, NAN, 0, 0, kDay, -1, 0, 0, kDay};
  const float floats[] = {1, 0, 3, static_cast<float>(kDay)};
  float outputs[] = {77, 77, 77};
  std::size_t answered = 0;
  EXPECT(model.infer(floats, outputs) == OURO_ERROR_UNSUPPORTED && outputs[0] == 77);
  EXPECT(model.infer_double(rows, 3, outputs, &answered) == OURO_ERROR_DOMAIN);
  EXPECT(answered == 2 && outputs[2] == 77);
  std::printf("%.9g ", static_cast<double>(outputs[0]));

  options.unknown_as_missing = 1;
  auto slot = ouroboros::Slot::load(folder + "/table.ouro", options);
  EXPECT(slot.infer_double(rows, 3, outputs) == OURO_OK && outputs[2] == outputs[1]);
  EXPECT(is_refused(slot, folder + "/table_fewer.ouro"));
  auto growing = ouroboros::Slot::load(folder + "/table_fewer.ouro");
  EXPECT(!is_refused(growing, folder + "/table.ouro"));
  auto on_floats = ouroboros::Slot::load(folder + "/table_floats.ouro");
  EXPECT(on_floats.infer(floats, outputs) == OURO_OK &&
         is_refused(on_floats, folder + "/table.ouro"));

  // A program that was built before the option existed passes a shorter struct.
  options.size = offsetof(ouro_options, unknown_as_missing);
  const auto old = ouroboros::Model::load(folder + "/table.ouro", options);
  EXPECT(old.infer_double(rows + 8, 1, outputs) == OURO_ERROR_DOMAIN);

  const auto whole = ouroboros::Model::load(folder + "/table_int.ouro");
  const std::int64_t fixed[] = {
      1, INT64_MIN, 3, static_cast<std::int64_t>(kDay + 300) << ouro_input_bits(whole.get(), 3)};
  std::int64_t answer = 0;
  EXPECT(ouro_infer_int(whole.get(), fixed, 1, &answer, nullptr) == OURO_OK);
  std::printf("%.9g\n", std::ldexp(static_cast<double>(answer), -ouro_output_bits(whole.get())));
  return 0;
}

}  // namespace

int main(int count, char** words) { return count != 2 || run(words[1]) != 0; }
