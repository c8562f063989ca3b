#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "model/source.h"
#include "source/postgres/catalog.h"
#include "source/postgres/shape.h"
#include "source/table_request.h"

namespace headwater::postgres {

struct ShapeChange : TableChange {
  // The catalog cannot tell the truncation of a partitioned table, which the log carries, from that
  // of each of its partitions, which it does not. If one transaction did either and nothing else
  // changed, this is its id, and the rows are sound only if the log shows a truncation by it.
  std::optional<uint32_t> truncation;
};

// What became of a table between two shapes, of which `now` is that of `table`.
ShapeChange Compare(const Shape& before, const Shape& now, const CatalogTable& table);

// Throws an input error without a remedy unless the same table was published throughout.
void CheckStillPublished(const Shape& before, const Shape& now, const CatalogTable& table);

// Those that the log carries, read or not.
std::vector<NamedColumn> NamedColumns(const Shape& shape);

// What is said of partitions that changed without a word in the log.
std::string PartitionRewritten(std::string_view table);
std::string PartitionRemoved(std::string_view table);

}  // namespace headwater::postgres
