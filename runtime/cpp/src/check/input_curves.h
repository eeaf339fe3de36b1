// What a network reads, as a function of the user's value. encoding.h has only its range.
#pragma once

#include <cstddef>
#include <optional>

#include "bundle/bundle.h"
#include "check/polyline.h"

namespace ouro {

// With no encoder, the network reads weight * x + bias, to within the deviation.
struct Centring {
  double weight, bias;
  Deviation deviation;
};
Centring centring(const Bundle& bundle, std::size_t input);

// One feature of an input, for its values up to `top`. From `absent` on, it is that of a missing
// one.
Points feature_curve(const Bundle& bundle, std::size_t input, std::size_t feature, double top,
                     std::optional<double> absent);

// The second curve less the first, if that varies less than the second does.
std::optional<Points> change_of_curve(const Points& first, const Points& second);

}  // namespace ouro
