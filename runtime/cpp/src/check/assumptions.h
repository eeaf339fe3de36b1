// The domain's assumptions as a guard tests them, and how much more than they say it lets in.
//
// A row that meets an assumption must not be refused because it was converted, as 0.4 + 0.6 <= 1
// would be in float32. So a guard gives a little slack, and every proof covers more than that.
//
// For one input x of an assumption with n terms, where X is the largest size in its range and s its
// fixed-point step:
//
//                        Converting moves it   The guard's slack and rounding   A proof's leeway
//   read exactly         0                     2 D |x|                          4 D |x|
//   as float32           2^-24 |x|             that, and 2^-24 |x|              that, and 2^-22 |x|
//   in fixed point       that, and s / 2       2 W X + s / 2                    that, and 4 (W X +
//   s)
//
// D is 2^-51 (n + 2), and W is 2^-23 + 2^-29 n. In each row the leeway is at least the other two
// together, with the conversion taken twice.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "bundle/bundle.h"
#include "check/box.h"
#include "spec/spec.h"

namespace ouro {

// A row is refused if the sum of factor * x + slack * |x| is below `bound`. A NaN is not.
struct Assumption {
  struct Part {
    std::size_t input;
    double factor, slack;
  };
  std::vector<Part> parts;
  double bound = 0;
};

// In fixed point: it is refused if the sum of factor * (x >> shift) is below `bound`.
struct WholeAssumption {
  std::vector<ouro_int_part> parts;
  std::int64_t bound = 0;
  bool is_exact = false;
};

// What a guard tests: the bundle's assumptions, and those of the domain inside it that is served.
std::vector<Claim> to_guard(const Bundle& bundle, const SpecSet& served);

Assumption guarded(const Claim& claim, const Bundle& bundle);
WholeAssumption guarded_in_integers(const Claim& claim, const Bundle& bundle,
                                    const SpecSet& served);

// Whether the model reads that input just as it is given, and not rounded to float32.
bool is_read_exactly(const Bundle& bundle, std::size_t input);

// For a term on an input, in a claim or an assumption. The proof takes that input to be anywhere
// within this deviation of the point of the box.
Deviation leeway(const Claim& claim, bool is_assumed, const Term& term, const Bundle& bundle);

// True only if a claim on the inputs of one run holds at every point of the box.
bool holds_on(const Claim& claim, const Box& box, const SpecSet& set);
bool holds_in(const Claim& claim, const When& when, const SpecSet& set);

}  // namespace ouro
