// Format 1, as format 2. No other file knows that there was an earlier one.
#pragma once

#include <map>
#include <string>

namespace ouro {

// Rewrites the metadata of a bundle of any kind, if its version is 1.
void translate_format_1(std::map<std::string, std::string>& metadata);

}  // namespace ouro
