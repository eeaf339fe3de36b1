// The look-up that inference uses, against the tables as the checker reads them.
#include "lookup.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <string>
#include <vector>

#include "infer_reference.h"

namespace {

using namespace infer_reference;
using Doubles = std::vector<double>;

ouro::Table table_of(Doubles knots, Random& random) {
  std::sort(knots.begin(), knots.end());
  knots.erase(std::unique(knots.begin(), knots.end()), knots.end());
  ouro::Table table;
  table.features = 1 + random.below(3);
  table.knots = knots;
  for (size_t k = 0; k < knots.size(); ++k) {
    table.keys.push_back(ouro::order_of(knots[k]));
    table.rates.push_back(k + 1 < knots.size() ? 0x1p24 / (knots[k + 1] - knots[k]) : 0);
  }
  while ((table.keys.size() & (table.keys.size() - 1)) != 0) table.keys.push_back(INT64_MAX);
  table.values.resize((knots.size() + 1) * table.features);
  for (std::int32_t& value : table.values) {
    value = static_cast<std::int32_t>(random.below((1U << 24U) - 1)) - ((1 << 23) - 1);
  }
  return table;
}

void expect_the_same_features(const ouro::Table& table, const std::string& what) {
  Doubles values{-1e300, 1e300, 0, -0.0, NAN};
  double before = table.knots.front();
  for (const double knot : table.knots) {
    const double tiny = std::max(std::abs(knot) * 0x1p-52, 0x1p-1022);
    values.insert(values.end(), {knot, knot - tiny, knot + tiny, before / 3 + knot / 1.5});
    before = knot;
  }
  const ouro::Lookup lookup(table);
  const size_t features = table.features, size = values.size() * features;
  Floats wanted, singly(size + 1, kUntouched), by_columns = singly;
  float* to = singly.data();
  for (const double x : values) {
    const ouro::Place place = std::isnan(x) ? table.absent() : table.place(x);
    for (size_t f = 0; f < features; ++f) {
      wanted.push_back(static_cast<float>(table.feature(place, f)));
    }
    to = std::isnan(x) ? lookup.write_missing(to) : lookup.write(x, to);
  }
  for (size_t r = 0; r < values.size(); r += ouro::Lookup::kColumn) {
    const size_t count = std::min(ouro::Lookup::kColumn, values.size() - r);
    lookup.write_column(&values[r], count, &by_columns[r * features], features);
  }
  expect(matches(singly, wanted, size), what + ", value by value");
  expect(matches(by_columns, wanted, size), what + ", by columns");
}

}  // namespace

int main() {
  Random random{1};
  const auto run = [&](const std::string& what, const auto& knot_at) {
    for (const size_t count : Shape{1, 2, 3, 7, 33, 64, 300, 4096}) {
      Doubles knots;
      for (const float drawn : random.floats(count, 1)) knots.push_back(knot_at(double{drawn}));
      expect_the_same_features(table_of(knots, random), what + " of " + std::to_string(count));
    }
  };
  run("even", [](double u) { return u; });
  run("whole", [](double u) { return std::round(u * 20); });
  run("dates", [](double u) { return 1.7e9 + u * 1e3; });
  run("a long tail", [](double u) { return std::exp(u * 20); });
  run("a long tail below", [](double u) { return -std::exp(u * 20); });
  run("every size", [](double u) { return std::copysign(std::exp2(std::abs(u) * 800 - 400), u); });
  run("neighbours", [](double u) { return u < -0.9 ? -1e30 : 1 + std::round(u * 9) * 0x1p-52; });
  std::printf("%d failures\n", failures);
  return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
