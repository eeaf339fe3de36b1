// The Taylor series in time of a plant's states, for loops/series.py, which describes the nodes.
//
// Each coefficient is a polynomial of one dimension in the factors of a zonotope. One step needs
// thousands of them, over nearly the same monomials, so those are numbered as they are met. Terms
// are then added up in an array, and kept in order of size, so the large products come first.
#include <cstring>
#include <optional>
#include <string>
#include <utility>

#include "polynomials.h"

namespace polynomials {
namespace {

using Id = std::uint32_t;
constexpr Id kNoId = ~Id{0};
constexpr int kRanks = 48;  // Below the largest term, so many powers of two are told apart.

// Numbers the monomials.
class Monomials {
 public:
  std::size_t size() const { return all_.size(); }
  const Monomial& operator[](Id id) const { return all_[id]; }
  bool even(Id id) const { return even_[id] != 0; }

  Id number(const Monomial& monomial) {
    Id& slot = slot_of(monomial);
    if (slot != kNoId) return slot;
    slot = static_cast<Id>(all_.size());
    all_.push_back(monomial);
    even_.push_back(is_even(monomial) ? 1 : 0);
    if (4 * all_.size() > slots_.size()) {
      slots_.assign(4 * slots_.size(), kNoId);
      for (Id id = 0; id < all_.size(); ++id) slot_of(all_[id]) = id;
    }
    return static_cast<Id>(all_.size() - 1);
  }

  // kNoId if a monomial cannot hold it.
  Id product(Id a, Id b) {
    if (recent_.empty()) recent_.resize(std::size_t{1} << kRecentBits);
    if (a < b) std::swap(a, b);
    Product& known = recent_[((std::uint64_t{a} << 32 | b) * kMixer) >> (64 - kRecentBits)];
    if (known.a != a || known.b != b) {
      Monomial both;
      known = {a, b, multiply(all_[a], all_[b], both) ? number(both) : kNoId};
    }
    return known.both;
  }

 private:
  struct Product {
    Id a = kNoId, b = kNoId, both = kNoId;
  };
  static constexpr std::uint64_t kMixer = 0x9E3779B97F4A7C15;
  static constexpr int kRecentBits = 14;

  Id& slot_of(const Monomial& monomial) {
    std::uint64_t hash = 0;
    for (const std::uint32_t word : monomial) hash = (hash ^ word) * kMixer;
    for (hash >>= 32;; ++hash) {
      Id& slot = slots_[hash & (slots_.size() - 1)];
      if (slot == kNoId || all_[slot] == monomial) return slot;
    }
  }

  std::vector<Monomial> all_;
  std::vector<std::uint8_t> even_;
  std::vector<Id> slots_ = std::vector<Id>(1024, kNoId);
  std::vector<Product> recent_;
};

// The power of two of a number. It only decides which terms are kept, never a bound.
int rank_of(double value) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return static_cast<int>(bits >> 52 & 2047) - 1023;
}

struct Term {
  Id id;
  int rank;
  double value;
  double onward;  // The sum of the sizes of this term and all after it.
};

// centre + the terms, give or take `rest`. The terms of highest rank come first.
struct Polynomial {
  double from(std::size_t term) const { return term < terms.size() ? terms[term].onward : 0; }
  double size() const { return std::abs(centre) + from(0); }

  double centre = 0, rest = 0;
  std::vector<Term> terms;
  bool zero = true;  // Nothing was ever added to it.
};

struct Pair {
  double weight;
  const Polynomial *a, *b;
};

// Calls `take(i, n)` if the i-th term of `a` reaches the rank `least` with the first n of `b`, for
// as long as that returns true. Returns the number of the first term that it was not called for.
template <class Take>
std::size_t for_partners(const Pair& pair, int least, Take take) {
  const std::vector<Term>&a = pair.a->terms, &b = pair.b->terms;
  auto end = b.end();
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (i == 0 || a[i].rank != a[i - 1].rank) {
      const int needed = least - a[i].rank - rank_of(pair.weight);
      end = std::partition_point(b.begin(), end, [&](const Term& t) { return t.rank >= needed; });
    }
    if (end == b.begin() || !take(i, static_cast<std::size_t>(end - b.begin()))) return i;
  }
  return a.size();
}

// The lowest rank, from `floor` up, that at most `most` products of two terms reach.
int lowest_rank(const std::vector<Pair>& pairs, int floor, std::size_t most) {
  int enough = floor;
  for (const auto& [weight, a, b] : pairs) {
    if (a->terms.empty() || b->terms.empty()) continue;
    enough = std::max(enough, rank_of(weight) + a->terms[0].rank + b->terms[0].rank + 1);
  }
  for (int low = std::max(floor, enough - kRanks); low < enough;) {
    const int middle = low + (enough - low) / 2;
    std::size_t count = 0;
    for (const Pair& pair : pairs) {
      for_partners(pair, middle, [&](std::size_t, std::size_t n) { return (count += n) <= most; });
    }
    if (count <= most) {
      enough = middle;
    } else {
      low = middle + 1;
    }
  }
  return enough;
}

// A sum that is being made. Each weight may have been rounded.
class Sum {
 public:
  explicit Sum(Monomials& monomials) : monomials_(monomials) {}

  void add_constant(double value, double rest = 0) {
    centre_ += value;
    rest_ += rest;
    gross_ += std::abs(value);
    operations_ += 4;
  }

  void add_term(const Monomial& monomial, double value) {
    if (value == 0) return;
    put(monomials_.number(monomial), value);
    gross_ += std::abs(value);
    ++operations_;
  }

  void add(double weight, const Polynomial& a) {
    if (a.zero) return;
    add_constant(weight * a.centre, std::abs(weight) * a.rest);
    add_terms(weight, a);
  }

  // (x + r)(y + s) is within |x| |s| + |r| (|y| + |s|) of x y. A product of two terms that does not
  // reach the rank `least` goes to the rest.
  void add(const Pair& pair, int least) {
    const Polynomial &a = *pair.a, &b = *pair.b;
    double rest = a.size() * b.rest + a.rest * (b.size() + b.rest);
    add_terms(pair.weight * b.centre, a);
    add_terms(pair.weight * a.centre, b);
    const std::size_t done = for_partners(pair, least, [&](std::size_t i, std::size_t partners) {
      const Term& x = a.terms[i];
      double left_out = b.from(partners);
      for (std::size_t k = 0; k < partners; ++k) {
        const Term& y = b.terms[k];
        if (const Id id = monomials_.product(x.id, y.id); id != kNoId) {
          put(id, pair.weight * x.value * y.value);
        } else {
          left_out += std::abs(y.value);
        }
      }
      rest += std::abs(x.value) * left_out;
      operations_ += partners;
      return true;
    });
    rest += a.from(done) * b.from(0);
    gross_ += std::abs(pair.weight) * a.from(0) * b.from(0);
    add_constant(pair.weight * a.centre * b.centre, std::abs(pair.weight) * rest);
  }

  // Keeps the `most` largest terms, of those that reach the rank `floor`, and starts afresh.
  Polynomial finish(std::size_t most, int floor) {
    Polynomial out;
    if (operations_ == 0) return out;
    int top = floor;
    for (const Id id : touched_) top = std::max(top, rank_of(values_[id]));
    floor = std::max(floor, top - kRanks + 1);
    // A counting sort. The last place is for all that is below the floor.
    const auto place_of = [&](int rank) {
      return static_cast<std::size_t>(rank < floor ? kRanks : top - rank);
    };
    std::array<std::size_t, kRanks + 2> next{};
    for (const Id id : touched_) ++next[place_of(rank_of(values_[id])) + 1];
    for (std::size_t k = 1; k < next.size(); ++k) next[k] += next[k - 1];
    out.terms.resize(std::min(most, next[kRanks]));
    for (const Id id : touched_) {
      const double value = std::exchange(values_[id], 0);
      const int rank = rank_of(value);
      is_touched_[id] = 0;
      if (const std::size_t place = next[place_of(rank)]++; place < out.terms.size()) {
        out.terms[place] = {id, rank, value, 0};
      } else {  // An even monomial is between 0 and 1.
        const double shift = monomials_.even(id) ? 0.5 : 0;
        centre_ += shift * value;
        rest_ += (1 - shift) * std::abs(value);
      }
    }
    double onward = 0;
    for (auto term = out.terms.rbegin(); term != out.terms.rend(); ++term) {
      term->onward = onward += std::abs(term->value);
    }
    // No number here went through more than twice as many roundings as there were operations, and
    // `gross_` is the sum of the sizes of all that was added.
    out.rest = rest_ + slack(2 * operations_) * (rest_ + gross_) + kUnderflow;
    out.centre = centre_;
    out.zero = false;
    touched_.clear();
    centre_ = rest_ = gross_ = 0;
    operations_ = 0;
    return out;
  }

 private:
  void put(Id id, double value) {
    if (id >= values_.size()) {
      values_.resize(2 * monomials_.size());
      is_touched_.resize(values_.size());
    }
    if (is_touched_[id] == 0) {
      is_touched_[id] = 1;
      touched_.push_back(id);
    }
    values_[id] += value;
  }

  void add_terms(double weight, const Polynomial& a) {
    for (const Term& term : a.terms) put(term.id, weight * term.value);
    gross_ += std::abs(weight) * a.from(0);
    operations_ += a.terms.size();
  }

  Monomials& monomials_;
  Numbers values_;
  std::vector<std::uint16_t> is_touched_;  // A byte could alias anything, which slows the loops.
  std::vector<Id> touched_;
  double centre_ = 0, rest_ = 0, gross_ = 0;
  std::size_t operations_ = 0;
};

enum class Kind : std::uint8_t { kState, kHeld, kSum, kProduct, kCurve };

struct Node {
  Kind kind;
  std::string curve;
  std::vector<std::size_t> operands;
  Numbers weights;
  double constant;
};

// Polynomials in t, from the constant up, each with the most by which it misses a curve.
using Fits = std::vector<std::pair<Numbers, double>>;

// The coefficients of one step, each made when it is first asked for.
class Expansion {
 public:
  Expansion(const std::vector<Node>& nodes, double step, std::size_t order, std::size_t most,
            int precision, py::function fit)
      : nodes_(nodes),
        step_(step),
        order_(order),
        most_(most),
        precision_(precision),
        fit_(std::move(fit)),
        known_(nodes.size() * (order + 1)),
        largest_(nodes.size(), kLowest) {}

  void start(std::size_t node, const Zonotope& from, std::size_t dimension) {
    sum_.add_constant(from.row(0)[dimension], from.rest[dimension]);
    for (std::size_t term = 1; term < from.terms; ++term) {
      sum_.add_term(from.monomials[term], from.row(term)[dimension]);
    }
    keep(node, 0, sum_.finish(from.terms, kLowest));
  }

  // Of the first nodes, as (orders, terms, states) over the same sorted monomials.
  Arrays states(std::size_t count) {
    std::vector<const Polynomial*> all;
    for (std::size_t order = 0; order <= order_; ++order) {
      for (std::size_t node = 0; node < count; ++node) all.push_back(&at(node, order));
    }
    std::vector<Id> used;
    std::vector<std::size_t> row(monomials_.size());
    for (const Polynomial* each : all) {
      for (const Term& term : each->terms) {
        if (std::exchange(row[term.id], 1) == 0) used.push_back(term.id);
      }
    }
    std::sort(used.begin(), used.end(), [&](Id a, Id b) { return monomials_[a] < monomials_[b]; });
    std::vector<std::uint32_t> words(kFactors);
    for (const Id id : used) {
      row[id] = words.size() / kFactors;
      words.insert(words.end(), monomials_[id].begin(), monomials_[id].end());
    }
    const std::size_t terms = used.size() + 1;
    Numbers generators(all.size() * terms), rest;
    for (std::size_t k = 0; k < all.size(); ++k) {
      double* column = &generators[k / count * terms * count + k % count];
      column[0] = all[k]->centre;
      for (const Term& term : all[k]->terms) column[row[term.id] * count] = term.value;
      rest.push_back(all[k]->rest);
    }
    return {as_array(std::move(words), {terms, kFactors}),
            as_array(std::move(generators), {order_ + 1, terms, count}),
            as_array(std::move(rest), {order_ + 1, count})};
  }

 private:
  static constexpr int kLowest = -400;  // Products of two terms then do not underflow.

  const Polynomial& keep(std::size_t node, std::size_t order, Polynomial found) {
    if (!found.terms.empty()) largest_[node] = std::max(largest_[node], found.terms[0].rank);
    return known_.at(node * (order_ + 1) + order).emplace(std::move(found));
  }

  // NOLINTBEGIN(misc-no-recursion): the parser limits the depth of an expression.
  const Polynomial& at(std::size_t node, std::size_t order) {
    const std::optional<Polynomial>& known = known_.at(node * (order_ + 1) + order);
    return known ? *known : keep(node, order, coefficient(node, order));
  }

  // All operands are made before anything is added, since they use the same sum.
  Polynomial coefficient(std::size_t number, std::size_t order) {
    const Node& node = nodes_[number];
    const std::size_t kept = std::max<std::size_t>(most_ >> (order > 2 ? order - 2 : 0), 16);
    // A term that is negligible beside those of the lower orders is not worth its work.
    const int floor = std::max(largest_[number] - precision_, kLowest);
    std::vector<Pair> pairs;
    switch (node.kind) {
      case Kind::kHeld:
        return {};
      case Kind::kState:
        sum_.add(step_ / static_cast<double>(order), at(node.operands.at(0), order - 1));
        break;
      case Kind::kSum:
        for (const std::size_t operand : node.operands) at(operand, order);
        for (std::size_t k = 0; k < node.operands.size(); ++k) {
          sum_.add(node.weights.at(k), at(node.operands[k], order));
        }
        if (order == 0 && node.constant != 0) sum_.add_constant(node.constant);
        break;
      case Kind::kProduct:
        for (std::size_t k = 0; k <= order; ++k) {
          const Pair pair{1, &at(node.operands.at(0), k), &at(node.operands.at(1), order - k)};
          if (!pair.a->zero && !pair.b->zero) pairs.push_back(pair);
        }
        break;
      case Kind::kCurve:
        if (order == 0) return image(node.curve, at(node.operands.at(0), 0));
        for (std::size_t k = 1; k <= order; ++k) {  // The chain rule.
          const Polynomial& inner = at(node.operands.at(0), k);
          if (inner.zero) continue;
          const Polynomial& slope = at(node.operands.at(1), order - k);
          if (slope.zero) continue;
          pairs.push_back({static_cast<double>(k) / static_cast<double>(order), &inner, &slope});
        }
        break;
    }
    add_products(pairs, floor, std::max<std::size_t>(2 * most_ >> order, 16));
    return sum_.finish(kept, floor);
  }
  // NOLINTEND(misc-no-recursion)

  void add_products(const std::vector<Pair>& pairs, int floor, std::size_t most) {
    const int least = lowest_rank(pairs, floor, most);
    for (const Pair& pair : pairs) sum_.add(pair, least);
  }

  // The operand is middle + radius t, with t from -1 to 1. Of the fits in t, the one that leaves
  // the least rest is taken. Where the curve may be undefined, each has an error of NaN.
  Polynomial image(const std::string& curve, const Polynomial& operand) {
    sum_.add_constant(0);
    sum_.add(1, operand);
    const Polynomial box = sum_.finish(0, kLowest);
    const double radius = std::max(box.rest, 1e-100);
    sum_.add(1 / radius, operand);
    sum_.add_constant(-box.centre / radius);
    const Polynomial unit = sum_.finish(operand.terms.size(), kLowest);
    Polynomial best;
    const py::object fits = fit_(curve, box.centre, radius, !operand.terms.empty());
    for (const auto& [coefficients, error] : fits.cast<Fits>()) {
      Polynomial value;  // By Horner's rule.
      for (std::size_t k = coefficients.size(); k-- > 0;) {
        if (!value.zero) add_products({{1, &value, &unit}}, kLowest, most_);
        sum_.add_constant(coefficients[k], k == 0 ? error : 0);
        value = sum_.finish(most_, kLowest);
      }
      if (best.zero || value.rest < best.rest) best = std::move(value);
    }
    return best;
  }

  const std::vector<Node>& nodes_;
  double step_;
  std::size_t order_, most_;
  int precision_;
  py::function fit_;
  Monomials monomials_;
  Sum sum_{monomials_};
  std::vector<std::optional<Polynomial>> known_;
  std::vector<int> largest_;  // For each node, the highest rank of a term so far.
};

class Plant {
 public:
  using Given = std::tuple<std::string, std::vector<std::size_t>, Numbers, double>;

  explicit Plant(const std::vector<Given>& given) {
    for (const auto& [name, operands, weights, constant] : given) {
      for (const std::size_t operand : operands) {
        if (operand >= given.size()) throw py::value_error("an operand is no node");
      }
      Kind kind = Kind::kCurve;
      if (name == "name") kind = operands.empty() ? Kind::kHeld : Kind::kState;
      if (name == "sum") kind = Kind::kSum;
      if (name == "product") kind = Kind::kProduct;
      names_ += name == "name" ? 1U : 0U;
      nodes_.push_back({kind, name, operands, weights, constant});
    }
  }

  // The dimensions of `starts` are the values of the names. The first has those of the states.
  Arrays expand(const std::vector<Arrays>& starts, double step, std::size_t order, std::size_t most,
                int precision, const py::function& fit) const {
    Expansion expansion(nodes_, step, order, most, precision, fit);
    std::size_t node = 0;
    for (const Arrays& each : starts) {
      const Zonotope start(each);
      for (std::size_t j = 0; j < start.width; ++j) expansion.start(node++, start, j);
    }
    if (node != names_) throw py::value_error("there must be a value for each name");
    return expansion.states(Zonotope(starts.at(0)).width);
  }

 private:
  std::vector<Node> nodes_;
  std::size_t names_ = 0;
};

}  // namespace

void define_taylor(py::module_& module) {
  py::class_<Plant>(module, "Plant")
      .def(py::init<const std::vector<Plant::Given>&>())
      .def("expand", &Plant::expand);
}

}  // namespace polynomials
