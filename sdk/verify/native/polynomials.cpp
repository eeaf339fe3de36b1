// Arithmetic on sparse polynomial zonotopes, for polyzono/zonotope.py, which describes the arrays.
//
// Monomials are sorted, and multiplying by one keeps their order. So sums and products are merges
// of sorted runs, and nothing is ever sorted again (Ladner and Althoff, HSCC 2023, section 3).
#include "polynomials.h"

#include <numeric>

namespace polynomials {
namespace {

// Takes terms in order of their monomials.
struct Builder {
  explicit Builder(std::size_t width) : rest(width) {}

  double* row_for(const Monomial& monomial) {
    if (words.empty() || !std::equal(monomial.begin(), monomial.end(), words.end() - kFactors)) {
      words.insert(words.end(), monomial.begin(), monomial.end());
      generators.resize(generators.size() + rest.size());
    }
    return generators.data() + generators.size() - rest.size();
  }

  Arrays finish() {
    const std::size_t terms = words.size() / kFactors, width = rest.size();
    return {as_array(std::move(words), {terms, kFactors}),
            as_array(std::move(generators), {terms, width}), as_array(std::move(rest), {width})};
  }

  std::vector<std::uint32_t> words;
  Numbers generators, rest;
};

// The next term of one of the runs that are being merged.
struct Head {
  Monomial monomial;
  std::size_t run, place;

  bool operator<(const Head& other) const { return other.monomial < monomial; }
};

// `advance` sets a head's monomial for its place or a later one, and is false at the end of its
// run.
template <class Advance, class Take>
void merge(std::size_t runs, Advance advance, Take take) {
  std::vector<Head> heap;
  for (std::size_t run = 0; run < runs; ++run) {
    if (Head head{{}, run, 0}; advance(head)) heap.push_back(head);
  }
  std::make_heap(heap.begin(), heap.end());
  while (!heap.empty()) {
    std::pop_heap(heap.begin(), heap.end());
    take(heap.back());
    ++heap.back().place;
    advance(heap.back()) ? std::push_heap(heap.begin(), heap.end()) : heap.pop_back();
  }
}

// Each weight may itself have been rounded.
Arrays weighted_sum(const std::vector<Arrays>& given, const Numbers& weights) {
  const std::vector<Zonotope> parts(given.begin(), given.end());
  const std::size_t width = parts.at(0).width;
  Builder out(width);
  for (std::size_t k = 0; k < parts.size(); ++k) {
    if (parts[k].width != width) throw py::value_error("the zonotopes differ in their dimension");
    const Numbers sizes = parts[k].sizes();
    for (std::size_t j = 0; j < width; ++j) {
      const double lost = slack(parts.size()) * (sizes[j] + parts[k].rest[j]);
      out.rest[j] += std::abs(weights.at(k)) * (parts[k].rest[j] + lost) + kUnderflow;
    }
  }
  merge(
      parts.size(),
      [&](Head& head) {
        if (head.place == parts[head.run].terms) return false;
        head.monomial = parts[head.run].monomials[head.place];
        return true;
      },
      [&](const Head& head) {
        double* row = out.row_for(head.monomial);
        const double* own = parts[head.run].row(head.place);
        for (std::size_t j = 0; j < width; ++j) row[j] += weights[head.run] * own[j];
      });
  return out.finish();
}

// The terms of a zonotope that a term of another is multiplied by: at level L, the constant and the
// 2^L - 1 largest.
class Levels {
 public:
  explicit Levels(const Zonotope& b) : magnitude_(b.magnitudes()), order_(b.terms) {
    std::iota(order_.begin(), order_.end(), 0);
    std::sort(order_.begin() + 1, order_.end(),
              [&](std::size_t x, std::size_t y) { return magnitude_[x] > magnitude_[y]; });
    while (count(top_) < b.terms) ++top_;
    members_.resize(top_ + 1);
    left_out_.assign(top_ + 1, Numbers(b.width));
    for (std::size_t level = top_; level-- > 0;) {
      left_out_[level] = left_out_[level + 1];
      for (std::size_t k = count(level); k < count(level + 1); ++k) {
        b.add_sizes(order_[k], left_out_[level]);
      }
    }
  }

  std::size_t top() const { return top_; }
  std::size_t count(std::size_t level) const {
    return std::min(std::size_t{1} << level, order_.size());
  }
  double largest_left_out(std::size_t level) const {
    return level < top_ ? magnitude_[order_[count(level)]] : 0;
  }
  std::size_t needed(double magnitude, double least) const {
    std::size_t level = 0;
    while (magnitude * largest_left_out(level) > least) ++level;
    return level;
  }
  const Numbers& left_out(std::size_t level) const { return left_out_[level]; }

  const std::vector<std::size_t>& members(std::size_t level) {
    if (members_[level].empty()) {
      members_[level].assign(order_.data(), order_.data() + count(level));
      std::sort(members_[level].begin(), members_[level].end());
    }
    return members_[level];
  }

 private:
  Numbers magnitude_;
  std::vector<std::size_t> order_;
  std::size_t top_ = 0;
  std::vector<std::vector<std::size_t>> members_;
  std::vector<Numbers> left_out_;
};

// For each term of `a`, its level: at most `most_pairs` products beside those with a constant, and
// none below `negligible` times the largest.
std::vector<std::size_t> choose_levels(const Zonotope& a, const Levels& b, std::size_t most_pairs,
                                       double negligible) {
  const Numbers magnitude = a.magnitudes();
  const double largest =
      *std::max_element(magnitude.begin(), magnitude.end()) * b.largest_left_out(0);
  std::vector<std::size_t> levels(a.terms, b.top());
  const auto fits = [&](double share) {
    std::size_t pairs = 0;
    for (std::size_t term = 1; term < a.terms; ++term) {
      levels[term] = b.needed(magnitude[term], share * largest);
      pairs += b.count(levels[term]) - 1;
    }
    return pairs <= most_pairs;
  };
  if (fits(negligible)) return levels;
  double too_low = std::max(negligible, 1e-30), enough = 1;
  for (int step = 0; step < 8; ++step) {
    const double middle = std::sqrt(too_low * enough);
    (fits(middle) ? enough : too_low) = middle;
  }
  fits(enough);
  return levels;
}

// Dimension by dimension. Each product that is left out goes to the rest.
Arrays product(const Arrays& first, const Arrays& second, std::size_t most_pairs,
               double negligible) {
  const Zonotope a(first), b(second);
  if (a.width != b.width) throw py::value_error("the zonotopes differ in their dimension");
  Builder out(a.width);
  {
    const py::gil_scoped_release release;
    Levels of_b(b);
    const std::vector<std::size_t> levels = choose_levels(a, of_b, most_pairs, negligible);
    // Run 0 is all of `a` times b's constant. Each other is one term of `a` times more of `b`.
    const auto pair_at = [&](const Head& head) -> std::pair<std::size_t, std::size_t> {
      if (head.run == 0) return {head.place, 0};
      return {head.run - 1, of_b.members(levels[head.run - 1])[head.place + 1]};
    };
    const auto advance = [&](Head& head) {
      const std::size_t length = head.run == 0 ? a.terms : of_b.count(levels[head.run - 1]) - 1;
      for (; head.place < length; ++head.place) {
        const auto [i, k] = pair_at(head);
        if (multiply(a.monomials[i], b.monomials[k], head.monomial)) return true;
        for (std::size_t j = 0; j < a.width; ++j)
          out.rest[j] += std::abs(a.row(i)[j] * b.row(k)[j]);
      }
      return false;
    };
    std::size_t operations = a.terms + b.terms;
    for (const std::size_t level : levels) operations += of_b.count(level);
    merge(a.terms + 1, advance, [&](const Head& head) {
      const auto [i, k] = pair_at(head);
      double* __restrict row = out.row_for(head.monomial);
      const double *x = a.row(i), *y = b.row(k);
      for (std::size_t j = 0; j < a.width; ++j) row[j] += x[j] * y[j];
    });
    for (std::size_t i = 0; i < a.terms; ++i) {
      const Numbers& left_out = of_b.left_out(levels[i]);
      for (std::size_t j = 0; j < a.width; ++j) out.rest[j] += std::abs(a.row(i)[j]) * left_out[j];
    }
    const Numbers x = a.sizes(), y = b.sizes();
    for (std::size_t j = 0; j < a.width; ++j) {
      out.rest[j] += a.rest[j] * (y[j] + b.rest[j]) + x[j] * b.rest[j];
      out.rest[j] += slack(operations) * (out.rest[j] + x[j] * y[j]) + kUnderflow;
    }
  }
  return out.finish();
}

// Keeps the constant and the terms that are flagged. An even monomial is between 0 and 1.
Arrays keeping(const Arrays& given, const py::array_t<bool, py::array::c_style>& flags) {
  const Zonotope z(given);
  const bool all_go = flags.size() == 0;
  if (!all_go && static_cast<std::size_t>(flags.size()) != z.terms) {
    throw py::value_error("there must be a flag for each term");
  }
  Builder out(z.width);
  for (std::size_t term = 0; term < z.terms; ++term) {
    const double* row = z.row(term);
    if (term == 0 || (!all_go && flags.data()[term])) {
      std::copy_n(row, z.width, out.row_for(z.monomials[term]));
      continue;
    }
    const double shift = is_even(z.monomials[term]) ? 0.5 : 0;
    for (std::size_t j = 0; j < z.width; ++j) {
      out.generators[j] += shift * row[j];
      out.rest[j] += (1 - shift) * std::abs(row[j]);
    }
  }
  for (std::size_t j = 0; j < z.width; ++j) {
    out.rest[j] += z.rest[j];
    out.rest[j] += slack(2 * z.terms) * (out.rest[j] + std::abs(z.row(0)[j])) + kUnderflow;
  }
  return out.finish();
}

}  // namespace
}  // namespace polynomials

PYBIND11_MODULE(_polynomials, module) {
  using namespace polynomials;
  module.attr("FACTORS") = kFactors;
  module.def("weighted_sum", &weighted_sum);
  module.def("product", &product);
  module.def("keeping", &keeping);
  define_taylor(module);
}
