#include "table/aligned_batch.h"

#include <arrow/api.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/arrow_status.h"
#include "base/error.h"
#include "table/definition.h"

namespace headwater {
namespace {

std::shared_ptr<arrow::Array> MarksOf(const std::vector<Op>& ops) {
  arrow::BooleanBuilder marks;
  for (const Op op : ops) Ok(marks.Append(op == Op::kDelete));
  return Ok(marks.Finish());
}

// Columns of nulls, of any of our types, that all lie in one buffer of zeros.
class SharedNulls {
 public:
  explicit SharedNulls(int64_t rows) : rows_(rows) {}

  std::shared_ptr<arrow::Array> Of(const Type& type) {
    constexpr int kWidestCell = 16;
    if (type.kind == TypeKind::kStruct) return Ok(arrow::MakeArrayOfNull(ToArrow(type), rows_));
    if (!zeros_) zeros_ = arrow::Buffer::FromString(std::string((rows_ + 1) * kWidestCell, '\0'));
    const auto nulls = Ok(arrow::MakeArrayOfNull(ToArrow(type), 0))->data()->Copy();
    nulls->length = rows_;
    nulls->null_count = rows_;
    std::ranges::fill(nulls->buffers, zeros_);
    return arrow::MakeArray(nulls);
  }

 private:
  int64_t rows_;
  std::shared_ptr<arrow::Buffer> zeros_;
};

}  // namespace

AlignedBatch Align(const ChangeBatch& given, const Schema& schema, int own_columns) {
  std::unordered_map<std::string_view, int> places;
  for (int at = 0; at < given.rows->num_columns(); ++at) places[given.rows->column_name(at)] = at;

  AlignedBatch aligned{{.ops = given.ops, .source_keys = given.source_keys}};
  const Schema stamped_later{{schema.fields.begin(), schema.fields.end() - 1}};
  SharedNulls nulls(given.size());
  arrow::ArrayVector columns;
  for (int column = 0; column < std::ssize(stamped_later.fields); ++column) {
    const Field& field = schema.fields[column];
    const bool own = column >= std::ssize(schema.fields) - own_columns;
    if (const auto place = places.extract(field.name)) {
      columns.push_back(given.rows->column(place.mapped()));
      if (!schema.IsKey(column)) aligned.named.push_back(column);
      if (given.absent.contains(place.mapped()))
        aligned.changes.absent[column] = given.absent.at(place.mapped());
    } else if (own && field.name == kDeletedColumn) {
      columns.push_back(MarksOf(given.ops));
    } else {
      Assert(!schema.IsKey(column), "changes have their key");
      columns.push_back(nulls.Of(field.type));
      if (!own) aligned.unnamed.push_back(column);
    }
  }
  Assert(places.empty(), "changes have only their table's columns");
  aligned.changes.rows =
      arrow::RecordBatch::Make(ToArrow(stamped_later), given.size(), std::move(columns));
  return aligned;
}

}  // namespace headwater
