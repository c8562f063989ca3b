#include "table/aligned_batch.h"

#include <arrow/api.h>

#include <map>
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

}  // namespace

AlignedBatch Align(const ChangeBatch& given, const Schema& schema, int own_columns) {
  std::unordered_map<std::string_view, int> places;
  for (int at = 0; at < given.rows->num_columns(); ++at) places[given.rows->column_name(at)] = at;

  AlignedBatch aligned{{.ops = given.ops, .source_keys = given.source_keys}};
  const Schema stamped_later{{schema.fields.begin(), schema.fields.end() - 1}};
  std::map<std::string, std::shared_ptr<arrow::Array>> nulls;  // By type.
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
      auto& shared = nulls[field.type.ToString()];
      if (!shared) shared = Ok(arrow::MakeArrayOfNull(ToArrow(field.type), given.size()));
      columns.push_back(shared);
      if (!own) aligned.unnamed.push_back(column);
    }
  }
  Assert(places.empty(), "changes have only their table's columns");
  aligned.changes.rows =
      arrow::RecordBatch::Make(ToArrow(stamped_later), given.size(), std::move(columns));
  return aligned;
}

}  // namespace headwater
