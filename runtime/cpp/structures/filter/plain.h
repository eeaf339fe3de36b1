// Builds a plain filter's bundle.
#pragma once

#include <string>

#include "ouroboros_filter.h"

namespace ouro::filter {

// It is not checked yet. Throws ouroboros::Error, and needs a DefaultMode.
std::string plain_bundle(const ouro_filter_keys& keys, const ouro_filter_settings& settings);

}  // namespace ouro::filter
