// Fits segments to the rank of every key, present or absent. Nothing here is trusted.
#pragma once

#include "keys.h"
#include "stage.h"

namespace ouro::index {

// They cover the keys from `first` to `last`.
Stage fit(const Numbers& sorted, std::size_t epsilon, Key first = 0, Key last = kLastKey);

// The stage that finds a key's segment in another.
Stage fit_router(const Stage& second);

Stage fit_texts(const ouro_bytes* sorted, std::size_t count, std::size_t epsilon, Nodes& nodes);

}  // namespace ouro::index
