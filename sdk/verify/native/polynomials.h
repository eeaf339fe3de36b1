// What polynomials.cpp and taylor.cpp share: the arrays of polyzono/zonotope.py, and monomials.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <memory>
#include <tuple>
#include <vector>

namespace polynomials {

namespace py = pybind11;

constexpr std::size_t kFactors = 6;
using Monomial = std::array<std::uint32_t, kFactors>;
using Numbers = std::vector<double>;
using Doubles = py::array_t<double, py::array::c_style | py::array::forcecast>;
using Words = py::array_t<std::uint32_t, py::array::c_style | py::array::forcecast>;
using Arrays = std::tuple<Words, Doubles, Doubles>;

// What doubles can lose in a chain of that many operations, as a share of the sizes of its terms.
inline double slack(std::size_t operations) {
  return static_cast<double>(operations + 8) * 0x1p-52;
}
constexpr double kUnderflow = 1e-150;  // Its square is not subnormal, which would be slow.

struct Zonotope {
  explicit Zonotope(const Arrays& arrays)
      : monomials(reinterpret_cast<const Monomial*>(std::get<0>(arrays).data())),
        generators(std::get<1>(arrays).data()),
        rest(std::get<2>(arrays).data()),
        terms(static_cast<std::size_t>(std::get<0>(arrays).size()) / kFactors),
        width(static_cast<std::size_t>(std::get<2>(arrays).size())) {
    if (terms == 0 || static_cast<std::size_t>(std::get<1>(arrays).size()) != terms * width) {
      throw py::value_error("the arrays of a zonotope do not fit each other");
    }
  }

  const double* row(std::size_t term) const { return generators + term * width; }

  void add_sizes(std::size_t term, Numbers& to) const {
    for (std::size_t j = 0; j < width; ++j) to[j] += std::abs(row(term)[j]);
  }

  Numbers sizes() const {
    Numbers total(width);
    for (std::size_t term = 0; term < terms; ++term) add_sizes(term, total);
    return total;
  }

  // Of each term but the constant, which gets 0. A NaN counts as very large.
  Numbers magnitudes() const {
    Numbers found(terms);
    for (std::size_t term = 1; term < terms; ++term) {
      for (std::size_t j = 0; j < width; ++j) found[term] += std::abs(row(term)[j]);
      found[term] = std::fmin(found[term], 1e150);
    }
    return found;
  }

  const Monomial* monomials;
  const double *generators, *rest;
  std::size_t terms, width;
};

template <class Value>
py::array_t<Value> as_array(std::vector<Value> values, const std::vector<std::size_t>& shape) {
  auto kept = std::make_unique<std::vector<Value>>(std::move(values));
  const Value* data = kept->data();
  const py::capsule owner(kept.release(),
                          [](void* own) { delete static_cast<std::vector<Value>*>(own); });
  return py::array_t<Value>(shape, data, owner);
}

// False if the product has too many factors, or too high a power.
inline bool multiply(const Monomial& a, const Monomial& b, Monomial& product) {
  std::size_t i = 0, j = 0;
  const auto next = [](const Monomial& own, std::size_t k) { return k < kFactors ? own[k] : 0; };
  for (std::uint32_t& word : product) {
    const std::uint32_t x = next(a, i), y = next(b, j);
    word = std::max(x, y);
    if (x >> 8 == y >> 8) word = x + y % 256;
    if (word >> 8 != std::max(x, y) >> 8) return false;
    i += x >> 8 >= y >> 8;
    j += y >> 8 >= x >> 8;
  }
  return (next(a, i) | next(b, j)) == 0;
}

inline bool is_even(const Monomial& monomial) {
  return std::all_of(monomial.begin(), monomial.end(), [](auto word) { return word % 2 == 0; });
}

void define_taylor(py::module_& module);

}  // namespace polynomials
