#pragma once

#include <optional>
#include <string>

#include "model/schema.h"
#include "sql/duckdb_api.h"

// The lake's types and DuckDB's.
namespace headwater {

duck::OwnedType ToDuckDb(const Type& type);

// As SQL spells it.
std::string SqlType(const Type& type);

// The type that its values are stored as. Nothing if Iceberg has none for them.
std::optional<Type> FromDuckDb(const duck::OwnedType& type);

}  // namespace headwater
