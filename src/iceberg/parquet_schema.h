#pragma once

#include <memory>
#include <vector>

#include "model/schema.h"

namespace parquet {
class SchemaDescriptor;
namespace schema {
class GroupNode;
}
}  // namespace parquet

namespace headwater::iceberg {

// The Parquet schema that Iceberg prescribes.
std::shared_ptr<parquet::schema::GroupNode> ToParquet(const Schema& schema);

// Whether a file's leaf is a top-level column of the prescribed type for a field that is not
// nested.
bool IsStoredAsPrescribed(const Field& field, const parquet::SchemaDescriptor& file, int leaf);

// The columns of a position delete file, with the ids that the format reserves for them.
const Schema& PositionDeleteSchema();

// One for each of the field's Parquet columns, in order: the field without all that does not lead
// to that leaf.
std::vector<Field> PathsOf(const Field& field);

// The innermost field of a path.
const Field& LeafOf(const Field& field);

bool HasOnPath(const Field& path, TypeKind kind);

}  // namespace headwater::iceberg
