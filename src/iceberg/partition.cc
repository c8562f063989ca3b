#include "iceberg/partition.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <charconv>
#include <format>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "iceberg/transform.h"
#include "iceberg/value.h"
#include "model/columns.h"

namespace headwater::iceberg {
namespace {

constexpr int32_t kFirstPartitionFieldId = 1000;

constexpr const char* kForms =
    "Write COLUMN, year(COLUMN), month(COLUMN), day(COLUMN), hour(COLUMN), bucket(N, COLUMN) or "
    "truncate(N, COLUMN). A column's name may stand in double quotes.";

std::string_view Trim(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

std::string Unquote(std::string_view name) {
  if (name.size() < 2 || !name.starts_with('"') || !name.ends_with('"')) return std::string(name);
  std::string plain;
  for (size_t at = 1; at + 1 < name.size(); at += name.substr(at, 2) == "\"\"" ? 2 : 1) {
    plain += name[at];
  }
  return plain;
}

// Takes "N," from the front of `arguments`.
int32_t TakeWidth(std::string_view& arguments) {
  const size_t comma = arguments.find(',');
  const std::string_view digits = Trim(arguments.substr(0, comma));
  int32_t width = 0;
  const char* end = std::from_chars(digits.begin(), digits.end(), width).ptr;
  if (comma == std::string_view::npos || end != digits.end() || width < 1) {
    throw Error(ErrorKind::kConfig, "it needs a number from 1 to 2147483647, then a column",
                kForms);
  }
  arguments.remove_prefix(comma + 1);
  return width;
}

// Sets the transform and width, and returns the column's name.
std::string SplitTerm(std::string_view term, const Schema& schema, PartitionField& field) {
  std::string_view column = Trim(term);
  const size_t open = column.find('(');
  if (open != std::string_view::npos && column.ends_with(')') && !schema.Find(column)) {
    const std::string_view name = Trim(column.substr(0, open));
    const std::optional<Transform> transform = FindTransform(name);
    if (!transform) {
      throw Error(ErrorKind::kConfig, std::format("\"{}\" is not a transform", name), kForms);
    }
    field.transform = *transform;
    column = column.substr(open + 1, column.size() - open - 2);
    if (HasWidth(field.transform)) field.width = TakeWidth(column);
  }
  return Unquote(Trim(column));
}

bool IsTime(Transform transform) {
  return transform != Transform::kIdentity && !HasWidth(transform);
}

// The field's source, transform and width.
PartitionField ParseTerm(std::string_view term, const Schema& schema) {
  PartitionField field;
  const std::string name = SplitTerm(term, schema, field);
  const std::optional<int> index = schema.Find(name);
  if (!index) {
    throw Error(ErrorKind::kConfig, std::format("the table has no column \"{}\"", name), kForms);
  }
  field.source = schema.fields[*index].id;
  return field;
}

std::string RemedyForType(const Type& type) {
  std::string names;
  for (int number = 0; number <= std::to_underlying(Transform::kTruncate); ++number) {
    const auto transform = static_cast<Transform>(number);
    if (Supports(transform, type)) names.append(names.empty() ? "" : ", ") += NameOf(transform);
  }
  return names.empty() ? "Partition by another column." : "This type takes: " + names + ".";
}

// Manifests store a truncated decimal in the bytes of its column's precision.
bool TruncatedDecimalsFit(int precision, int32_t width) {
  const Int128 lowest = -((LargestDecimal(precision) + width - 1) / width * width);
  return BytesToHold(lowest) <= DecimalBytes(precision);
}

void CheckType(const PartitionField& field, const Type& type) {
  if (!Supports(field.transform, type)) {
    throw Error(ErrorKind::kConfig,
                std::format("a column of type {} cannot be partitioned by {}", type.ToString(),
                            NameOf(field.transform)),
                RemedyForType(type));
  }
  if (field.transform == Transform::kTruncate && type.kind == TypeKind::kDecimal &&
      !TruncatedDecimalsFit(type.precision, field.width)) {
    throw Error(ErrorKind::kConfig, "the width is too large for " + type.ToString(),
                "Use a smaller one. It counts in units of the column's last digit.");
  }
}

// Iceberg allows one unit of time for each column.
bool Overlap(const PartitionField& a, const PartitionField& b) {
  return a.source == b.source && ((a.transform == b.transform && a.width == b.width) ||
                                  (IsTime(a.transform) && IsTime(b.transform)));
}

// Only an identity field may have the name of a column, and it must.
std::string NameFor(const PartitionField& field, const Schema& schema, const PartitionSpec& spec) {
  const std::string& column = schema.fields[SourceColumn(field, schema)].name;
  if (field.transform == Transform::kIdentity) return column;
  std::string name = std::format("{}_{}", column, NameOf(field.transform));
  if (HasWidth(field.transform)) name += std::format("_{}", field.width);
  while (schema.Find(name) || std::ranges::contains(spec, name, &PartitionField::name)) name += '_';
  return name;
}

// One partition field over the rows of a batch.
class FieldReader {
 public:
  FieldReader(const PartitionField& field, const Schema& schema, const arrow::RecordBatch& rows)
      : column_(rows.column(SourceColumn(field, schema))),
        transformer_(field, schema.fields[SourceColumn(field, schema)].type.kind),
        result_type_(ResultType(field, schema)) {}

  // Appends bytes that are equal for two rows just if their values are, whatever follows them.
  void AppendKey(int64_t row, std::string& key) {
    const bool null = column_->IsNull(row);
    const std::string_view value = null ? std::string_view() : Transformed(row);
    const int32_t length = null ? -1 : static_cast<int32_t>(value.size());
    key.append(reinterpret_cast<const char*>(&length), sizeof length).append(value);
  }

  Value ValueAt(int64_t row) {
    if (column_->IsNull(row)) return std::nullopt;
    return ToValue(result_type_, Transformed(row));
  }

 private:
  std::string_view Transformed(int64_t row) {
    return transformer_.Apply(CellBytes(*column_->data(), row));
  }

  std::shared_ptr<arrow::Array> column_;
  Transformer transformer_;
  Type result_type_;
};

}  // namespace

PartitionSpec ParsePartitionSpec(std::span<const std::string> terms, const Schema& schema) {
  PartitionSpec spec;
  for (const std::string& term : terms) {
    try {
      PartitionField field = ParseTerm(term, schema);
      Assert(field.source != FieldId{}, "field ids are assigned before partitioning");
      CheckType(field, schema.fields[SourceColumn(field, schema)].type);
      if (std::ranges::any_of(spec, [&](const auto& other) { return Overlap(field, other); })) {
        throw Error(ErrorKind::kConfig, "an earlier term partitions that column in the same way",
                    "Keep one of the two; of two units of time, the finer.");
      }
      field.id = static_cast<FieldId>(kFirstPartitionFieldId + spec.size());
      field.name = NameFor(field, schema, spec);
      spec.push_back(std::move(field));
    } catch (const Error& error) {
      throw error.About(std::format("partition_by '{}'", term));
    }
  }
  return spec;
}

PartitionSource SourceOfTerm(std::string_view term) {
  PartitionField field;
  std::string column = SplitTerm(term, {}, field);
  return {std::move(column), IsTime(field.transform)};
}

std::vector<PartitionRows> SplitByPartition(const PartitionSpec& spec, const Schema& schema,
                                            const arrow::RecordBatch& rows) {
  const auto count = static_cast<uint32_t>(rows.num_rows());
  std::vector<PartitionRows> groups;
  if (spec.empty()) {
    std::vector<uint32_t>& all = groups.emplace_back().rows;
    all.resize(count);
    std::iota(all.begin(), all.end(), 0);
    return groups;
  }

  std::vector<FieldReader> fields;
  fields.reserve(spec.size());
  for (const PartitionField& field : spec) fields.emplace_back(field, schema, rows);

  std::unordered_map<std::string, size_t> group_of_key;
  auto group = group_of_key.end();  // Of the row before, which the next one often shares.
  std::string key;
  for (uint32_t row = 0; row < count; ++row) {
    key.clear();
    for (FieldReader& field : fields) field.AppendKey(row, key);
    if (row == 0 || group->first != key) group = group_of_key.try_emplace(key, groups.size()).first;
    if (group->second == groups.size()) {
      Partition& partition = groups.emplace_back().partition;
      for (FieldReader& field : fields) partition.push_back(field.ValueAt(row));
    }
    groups[group->second].rows.push_back(row);
  }
  return groups;
}

}  // namespace headwater::iceberg
