#pragma once

#include <arrow/type_fwd.h>

#include <functional>
#include <memory>

#include "table/writer.h"

namespace headwater {

// Gives null if a value does not fit.
using CastColumn =
    std::function<std::shared_ptr<arrow::Array>(const std::shared_ptr<arrow::Array>&)>;

// Gives a column a type that Iceberg cannot promote it to. The column gets a new id, and the files
// that have a value in it are written again, in one commit. Returns false, having changed nothing,
// if a value does not fit. Nothing may be staged. Afterwards, open the table again.
bool Recast(TableWriter& writer, int column, const Type& type, const CastColumn& cast);

}  // namespace headwater
