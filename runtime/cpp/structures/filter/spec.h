// What a filter claims, as text. It is made here from the numbers that run, never read from a file.
#pragma once

#include <string>

#include "contents.h"

namespace ouro::filter {

// What the model must prove: of the stated queries, at most `passes` millionths score above 0.
std::string network_requirement(const Contents& contents);

// The filter's own spec, which a host may require.
std::string spec_text(const Contents& contents);

// Throws ouroboros::Error unless the filter is for the same keys and queries, at no higher a rate.
void confirm_requirement(const Contents& contents, const std::string& required);

}  // namespace ouro::filter
