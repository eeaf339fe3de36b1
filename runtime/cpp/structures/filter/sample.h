// The proof for a table: it is run on each of the queries that the bundle states, and counted.
#pragma once

#include <memory>

#include "contents.h"
#include "table.h"

namespace ouro::filter {

// Throws ouroboros::Error unless the table is well-formed, and passes at most `passes` millionths
// of the sample, if that is there.
std::unique_ptr<const Table> proved_table(const Contents& contents);

}  // namespace ouro::filter
