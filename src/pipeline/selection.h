#pragma once

#include <memory>

#include "model/shaper.h"
#include "model/source.h"
#include "pipeline/config.h"

namespace headwater {

// What to ask the source for: the columns that are kept, and those that `where` reads. It names no
// table yet.
TableRequest MakeRequest(const TableConfig& table);

// Throws a config error if the selection does not fit the source's table, such as a mask on a
// column that it does not have.
std::unique_ptr<Shaper> MakeShaper(const TableConfig& table, const TableDescription& source);

}  // namespace headwater
