#include "sync/change_log.h"

#include <arrow/api.h>

#include <algorithm>
#include <utility>

#include "base/arrow_status.h"

namespace headwater {
namespace {

// The columns that a log adds to a batch.
class Annotations {
 public:
  explicit Annotations(const ChangeBatch& changes) : changes_(changes) {}

  void Append(std::string_view op, const LogPosition& position, int64_t sequence, Timestamp time) {
    const auto row = static_cast<uint32_t>(ops_.length());
    Ok(ops_.Append(op));
    Ok(positions_.Append(static_cast<int64_t>(position.offset())));
    Ok(sequences_.Append(sequence));
    Ok(times_.Append(time.time_since_epoch().count()));
    bool any = false;
    for (const auto& [column, rows] : changes_.absent) {
      if (!std::ranges::binary_search(rows, row)) continue;
      if (!std::exchange(any, true)) Ok(absent_.Append());
      Ok(names_->Append(changes_.rows->column_name(column)));
    }
    if (!any) Ok(absent_.AppendNull());
  }

  ChangeBatch Finish(const Schema& schema) {
    arrow::ArrayVector columns = changes_.rows->columns();
    for (arrow::ArrayBuilder* builder : std::initializer_list<arrow::ArrayBuilder*>{
             &ops_, &positions_, &sequences_, &times_, &absent_}) {
      columns.push_back(Ok(builder->Finish()));
    }
    return ChangeBatch::Upserts(
        arrow::RecordBatch::Make(ToArrow(schema), changes_.size(), std::move(columns)));
  }

 private:
  const ChangeBatch& changes_;
  arrow::StringBuilder ops_;
  arrow::Int64Builder positions_;
  arrow::Int64Builder sequences_;
  arrow::TimestampBuilder times_{ToArrow(Type{TypeKind::kTimestampTz}),
                                 arrow::default_memory_pool()};
  std::shared_ptr<arrow::StringBuilder> names_ = std::make_shared<arrow::StringBuilder>();
  arrow::ListBuilder absent_{arrow::default_memory_pool(), names_,
                             ToArrow(Type::List({TypeKind::kString}))};
};

std::string_view NameOf(Op op, bool is_insert) {
  if (op == Op::kDelete) return "delete";
  if (op == Op::kTruncate) return "truncate";
  return is_insert || op == Op::kRekey ? "insert" : "update";
}

}  // namespace

Schema ChangeLog::SchemaFor(Schema columns) {
  using enum TypeKind;
  columns.key.clear();
  for (Field& field : columns.fields) field.required = false;
  columns.fields.insert(columns.fields.end(), {{"_op", {kString}},
                                               {"_position", {kLong}},
                                               {"_sequence", {kLong}},
                                               {"_committed_at", {kTimestampTz}},
                                               {"_absent", Type::List({kString})}});
  return columns;
}

ChangeBatch ChangeLog::FromStream(const TableChanges& changes) {
  Annotations annotations(changes.batch);
  uint32_t row = 0;
  for (const TransactionMark& transaction : changes.transactions) {
    if (std::exchange(position_, transaction.position) != transaction.position) sequence_ = 0;
    for (; row < transaction.end_row; ++row) {
      annotations.Append(
          NameOf(changes.batch.ops[row], std::ranges::binary_search(changes.inserts, row)),
          transaction.position, ++sequence_, transaction.committed_at);
    }
  }
  return annotations.Finish(schema_);
}

ChangeBatch ChangeLog::FromCopy(const ChangeBatch& rows, const LogPosition& position) const {
  Annotations annotations(rows);
  const Timestamp now = Now();
  for (int64_t row = 0; row < rows.size(); ++row) annotations.Append("read", position, 0, now);
  return annotations.Finish(schema_);
}

}  // namespace headwater
