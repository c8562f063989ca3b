#pragma once

#include <arrow/api.h>

#include <optional>
#include <string>
#include <vector>

#include "base/arrow_status.h"
#include "model/change_batch.h"
#include "model/schema.h"

// For tests: changes to a table (id long key, v long, body string).
namespace headwater::test {

struct Change {
  Op op = Op::kUpsert;
  int64_t id = 0;
  int64_t v = 0;
  std::optional<std::string> body;  // Absent if an upsert or a rekey has none.

  bool operator==(const Change& other) const = default;
};

inline Schema ChangeSchema() {
  return {.fields = {{.name = "id", .type = {TypeKind::kLong}, .required = true},
                     {.name = "v", .type = {TypeKind::kLong}},
                     {.name = "body", .type = {TypeKind::kString}}},
          .key = {0}};
}

// A row's source key is its id as text.
inline ChangeBatch MakeChanges(const std::vector<Change>& changes) {
  ChangeBatch batch;
  arrow::Int64Builder ids;
  arrow::Int64Builder values;
  arrow::StringBuilder bodies;
  arrow::BinaryBuilder source_keys;
  for (const Change& change : changes) {
    if (!change.body && (change.op == Op::kUpsert || change.op == Op::kRekey)) {
      batch.absent[2].push_back(batch.size());
    }
    batch.ops.push_back(change.op);
    Ok(ids.Append(change.id));
    Ok(values.Append(change.v));
    Ok(change.body ? bodies.Append(*change.body) : bodies.AppendNull());
    Ok(source_keys.Append(std::to_string(change.id)));
  }
  batch.rows =
      arrow::RecordBatch::Make(ToArrow(ChangeSchema()), batch.size(),
                               {Ok(ids.Finish()), Ok(values.Finish()), Ok(bodies.Finish())});
  Ok(source_keys.Finish(&batch.source_keys));
  return batch;
}

// Each row as an upsert.
inline std::vector<Change> RowsOf(const arrow::RecordBatch& batch) {
  const arrow::Int64Array ids(batch.column_data(0));
  const arrow::Int64Array values(batch.column_data(1));
  const arrow::StringArray bodies(batch.column_data(2));
  std::vector<Change> rows;
  for (int64_t row = 0; row < batch.num_rows(); ++row) {
    rows.push_back({Op::kUpsert, ids.Value(row), values.Value(row)});
    if (bodies.IsValid(row)) rows.back().body = bodies.GetString(row);
  }
  return rows;
}

}  // namespace headwater::test
