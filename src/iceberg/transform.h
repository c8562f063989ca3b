#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "iceberg/partition.h"
#include "model/schema.h"

namespace headwater::iceberg {

// "identity", "day", "bucket": the name in both the config and the metadata.
std::string_view NameOf(Transform transform);
std::optional<Transform> FindTransform(std::string_view name);

bool HasWidth(Transform transform);

// Whether we partition by this transform of this type.
bool Supports(Transform transform, const Type& source);

// The index of the column that the field is computed from.
int SourceColumn(const PartitionField& field, const Schema& schema);

// The type of the field's values.
Type ResultType(const PartitionField& field, const Schema& schema);

// Murmur3, x86, 32 bits, seed 0.
int32_t Murmur3(std::string_view bytes);

// Computes one partition field without allocating.
class Transformer {
 public:
  Transformer(const PartitionField& field, TypeKind source)
      : transform_(field.transform), width_(field.width), source_(source) {}

  // Takes and gives a value that is not null, laid out as CellBytes has it. The result lasts as
  // long as `cell`, until the next call.
  std::string_view Apply(std::string_view cell);

 private:
  int64_t Days(std::string_view cell) const;
  int32_t Hash(std::string_view cell) const;
  std::string_view Truncate(std::string_view cell);

  template <typename T>
  std::string_view Hold(T number);

  Transform transform_;
  int32_t width_;
  TypeKind source_;
  std::array<char, 16> result_{};
};

}  // namespace headwater::iceberg
