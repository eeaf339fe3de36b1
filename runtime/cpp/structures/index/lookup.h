// The lookups, over a type V whose `below<N>(keys, query)` counts how many of N keys are below it.
//
// Each kernel is compiled with its own instruction set, so nothing here may be shared between them:
// hence the unnamed namespace, and no call into the standard library.
#pragma once

#include "tables.h"

namespace ouro::index {
namespace {  // NOLINT(cert-dcl59-cpp)

#define OURO_HOT [[gnu::always_inline]] inline

// A key of the host's is below the query if its bits, once the `flips` are applied, are below `key`
// as whole numbers. For an int64 that is the sign bit. So it is for a positive double, above which
// only the bits of positive ones count. For any other double it is all bits, which reverses the
// order of the negative ones.
struct Query {
  Key key, flips;

  OURO_HOT bool is_above(const Key* at) const {
    Key bits = 0;
    __builtin_memcpy(&bits, at, sizeof bits);
    return (bits ^ flips) < key;
  }
};

template <ouro_key_type Type = OURO_KEY_UINT64>
OURO_HOT Query query_for(Key key) {
  constexpr Key kSign = Key{1} << 63;
  if (Type == OURO_KEY_UINT64) return {key, 0};
  return {key, Type == OURO_KEY_INT64 ? kSign : kSign | ((key >> 63) - 1)};
}

// The window [first, first + width] holds every position of the array within epsilon of
// `predicted`.
OURO_HOT std::int64_t window_start(const Searched& in, std::int64_t predicted) {
  const std::int64_t first = predicted - in.epsilon, most = in.count - in.width;
  const std::int64_t at_most = first < most ? first : most;
  return at_most > 0 ? at_most : 0;
}

// Halves the window, which keeps the rank inside [first, first + width].
OURO_HOT std::int64_t step(const Key* keys, std::int64_t first, std::int64_t half, Query key) {
  return first + (half & -static_cast<std::int64_t>(key.is_above(keys + first + half - 1)));
}

// The rank, once it is in [first, first + N]. Moving the window back to fit keeps it there.
template <class V, std::int64_t N>
OURO_HOT std::int64_t finish(const Searched& in, std::int64_t first, Query key) {
  if (in.width > N && first > in.count - N) first = in.count - N;
  return first + V::template below<N>(in.keys + first, key);
}

template <class V, std::int64_t N, bool Far = false>
OURO_HOT std::int64_t rank(const Searched& in, std::int64_t first, Query key) {
  for (std::int64_t width = in.width; width > N; width -= width / 2) {
    if (Far) {
      __builtin_prefetch(in.keys + first + width / 4);
      __builtin_prefetch(in.keys + first + width / 2 + width / 4);
    }
    first = step(in.keys, first, width / 2, key);
  }
  return finish<V, N>(in, first, key);
}

// The start of the window in `next`, by segment k.
OURO_HOT std::int64_t follow(const Searched& in, const Segment* segments, std::int64_t k, Key key,
                             const Searched& next) {
  return window_start(next, segments[k].predict(in.keys[k] - key));
}

template <class V>
OURO_HOT std::int64_t predict_inline(const Tables& t, Key key) {
  const std::int64_t knot = rank<V, kKnotWidth>(t.knots, 0, query_for(key));
  const std::int64_t first = follow(t.knots, t.router, knot, key, t.ends);
  __builtin_prefetch(t.segments + first + 4);
  __builtin_prefetch(t.segments + first + 12);
  const std::int64_t k = rank<V, kRouterWidth>(t.ends, first, query_for(key));
  return t.segments[k].predict(t.ends.keys[k] - key);
}

template <class V>
std::int64_t predict(const Tables& tables, Key key) noexcept {
  return predict_inline<V>(tables, key);
}

template <class V, std::int64_t N, ouro_key_type Type>
std::size_t one(const Tables& t, Key key) noexcept {
  const std::int64_t first = window_start(t.keys, predict_inline<V>(t, key));
  return static_cast<std::size_t>(rank<V, N, true>(t.keys, first, query_for<Type>(key)));
}

// Where the keys must come from memory, a search with branches waits for only some of the window's
// lines, and the processor runs ahead meanwhile.
template <class V, ouro_key_type Type>
std::size_t one_far(const Tables& t, Key key) noexcept {
  const Key* first = t.keys.keys + window_start(t.keys, predict_inline<V>(t, key));
  std::int64_t width = t.keys.width;
  for (std::int64_t i = 0; i < width; i += 8) __builtin_prefetch(first + i);
  __builtin_prefetch(first + width - 1);
  while (width > 0) {
    const std::int64_t half = width / 2;
    if (query_for<Type>(key).is_above(first + half)) {
      __asm__ volatile("");  // Keeps the branch.
      first += half + 1;
      width -= half + 1;
    } else {
      width = half;
    }
  }
  return static_cast<std::size_t>(first - t.keys.keys);
}

template <std::int64_t N>
OURO_HOT void prefetch(const Key* keys) {
  for (std::int64_t i = 0; i < N; i += 8) __builtin_prefetch(keys + i);
  __builtin_prefetch(keys + N - 1);
}

// Narrows each query's window to N keys.
template <std::int64_t N, bool Far, ouro_key_type Type = OURO_KEY_UINT64>
OURO_HOT void narrow(const Searched& in, const Key* queries, std::size_t count, std::int64_t* at) {
  for (std::int64_t width = in.width; width > N; width -= width / 2) {
    const std::int64_t half = width / 2, left = width - half;
    for (std::size_t q = 0; q < count; ++q) {
      at[q] = step(in.keys, at[q], half, query_for<Type>(queries[q]));
      if (Far && left > N) __builtin_prefetch(in.keys + at[q] + left / 2 - 1);
      if (Far && left <= N) prefetch<N>(in.keys + (at[q] < in.count - N ? at[q] : in.count - N));
    }
  }
}

template <class V, std::int64_t N, ouro_key_type Type>
void many(const Tables& tables, const Key* queries, std::size_t count,
          std::size_t* positions) noexcept {
  const Tables t = tables;  // A copy, which the stores to `positions` cannot alias.
  for (; count > 0; queries += kGroup, positions += kGroup, count -= kGroup) {
    const std::size_t size = count < kGroup ? count : kGroup;
    std::int64_t at[kGroup] = {};
    narrow<kKnotWidth, false>(t.knots, queries, size, at);
    for (std::size_t q = 0; q < size; ++q)
      at[q] = finish<V, kKnotWidth>(t.knots, at[q], query_for(queries[q]));
    for (std::size_t q = 0; q < size; ++q)
      at[q] = follow(t.knots, t.router, at[q], queries[q], t.ends);
    narrow<kRouterWidth, false>(t.ends, queries, size, at);
    for (std::size_t q = 0; q < size; ++q)
      at[q] = finish<V, kRouterWidth>(t.ends, at[q], query_for(queries[q]));
    for (std::size_t q = 0; q < size; ++q) {
      at[q] = follow(t.ends, t.segments, at[q], queries[q], t.keys);
      if (t.keys.width == N) prefetch<N>(t.keys.keys + at[q]);
      if (t.keys.width > N) __builtin_prefetch(t.keys.keys + at[q] + t.keys.width / 2 - 1);
    }
    narrow<N, true, Type>(t.keys, queries, size, at);
    for (std::size_t q = 0; q < size; ++q) {
      positions[q] =
          static_cast<std::size_t>(finish<V, N>(t.keys, at[q], query_for<Type>(queries[q])));
    }
    if (count <= kGroup) return;
  }
}

// For a V with no way to read only some lanes.
OURO_HOT std::size_t by_halving(const Key* keys, std::size_t count, Key key) {
  if (count == 0) return 0;
  for (std::size_t i = 0; i < kLeafKeys; i += 8)
    __builtin_prefetch(keys + (i < count ? i : count - 1));
  std::int64_t first = 0;
  for (auto width = static_cast<std::int64_t>(count); width > 1; width -= width / 2) {
    first = step(keys, first, width / 2, query_for(key));
  }
  return static_cast<std::size_t>(first + (keys[first] < key));
}

template <class V, ouro_key_type Type>
Kernel kernel_for(std::size_t width) {
  // A batch hides the wait for each step, so it halves the window further and reads fewer lines.
  const auto wide = width == 32 ? one<V, 32, Type> : one<V, kMostKeyWidth, Type>;
  return {predict<V>, width == 16 ? one<V, 16, Type> : wide, one_far<V, Type>, many<V, 16, Type>,
          V::in_leaf};
}

template <class V>
Kernel kernel(std::size_t width, ouro_key_type type) {
  if (type == OURO_KEY_INT64) return kernel_for<V, OURO_KEY_INT64>(width);
  return type == OURO_KEY_FLOAT64 ? kernel_for<V, OURO_KEY_FLOAT64>(width)
                                  : kernel_for<V, OURO_KEY_UINT64>(width);
}

}  // namespace
}  // namespace ouro::index
