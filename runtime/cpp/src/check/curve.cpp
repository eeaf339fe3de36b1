#include "check/curve.h"

#include "listed/bounded_curves.h"

namespace ouro {
namespace {

template <class Own>
std::unique_ptr<Curve> make(const Parameters& parameters) {
  return std::make_unique<Own>(parameters);
}

struct Entry {
  std::unique_ptr<Curve> (*make)(const Parameters&);
  std::size_t parameters;
};

#define OURO_ENTRY(Type, name) {make<bounded::Type>, bounded::Type::kParameters},
constexpr Entry kCurves[] = {OURO_EACH_CURVE(OURO_ENTRY)};
#undef OURO_ENTRY

}  // namespace

std::unique_ptr<const Curve> curve_of(const Layer& layer, bool rounds) {
  auto curve = kCurves[static_cast<std::size_t>(layer.activation)].make(layer.parameters);
  if (!rounds) curve->error = curve->error_share = 0;
  return curve;
}

std::size_t parameter_count(Activation activation) {
  return kCurves[static_cast<std::size_t>(activation)].parameters;
}

}  // namespace ouro
