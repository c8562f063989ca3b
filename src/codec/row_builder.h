#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "codec/cells.h"
#include "codec/growing_column.h"
#include "codec/value.h"
#include "model/change_batch.h"

namespace headwater {

// What a table makes of its records' fields.
struct ColumnRules {
  // By path, such as "address.zip".
  std::map<std::string, Type> pins;
  std::map<std::string, int64_t> ticks_per_second;  // The empty path is for all other times.
  std::set<std::string> times;                      // Their text is taken for a time.
  std::set<std::string> fixed;                      // They widen only as Iceberg promotes.

  std::function<bool(std::string_view column)> wants;  // Unset, all are wanted.
  std::set<std::string> reserved;  // Names that no column may have, in lower case.
  int max_columns = 2000;          // Nested ones too.
  Spelling spelling;
};

// Builds a batch from records, under a schema that grows to hold them.
class RowBuilder {
 public:
  // `known` has no field ids. `rules` must outlive the builder.
  RowBuilder(const Schema& known, const ColumnRules& rules);

  // It lasts as long as the builder, and is in the batch only if it gets a type.
  GrowingColumn& Column(const std::string& name);

  // `fill` sets the row's cells, and may be called again. If it throws an input error, the batch
  // and its schema are as they were.
  void AddRow(const auto& fill) {
    while (true) {
      try {
        fill();
      } catch (...) {
        Undo();
        throw;
      }
      if (FinishRow()) return;
    }
  }

  // These throw an input error.
  void Set(const Value& field) { PutField(field, root_, rows_); }
  void Set(GrowingColumn& column, const Value& value) { Put(value, column, rows_); }
  void SetUnavailable(const Value& field);

  // Within `fill`: it has a value in this row, or will once its type is wider.
  bool IsSet(const GrowingColumn& column) const {
    return column.StateAt(rows_) == GrowingColumn::State::kValue || !too_narrow_.empty();
  }

  // Makes room for so many times its rows, which saves growing and then fitting each buffer.
  void Expect(double times) { root_.Expect(times); }

  int64_t rows() const { return rows_; }
  int64_t cells() const { return rows_ * columns_; }

  // Fills in the rows and absent cells of `changes`, which has the operations. With `patches`, a
  // cell that was left out is absent too.
  Schema Finish(bool patches, ChangeBatch& changes) &&;

 private:
  [[gnu::always_inline]] GrowingColumn& Child(GrowingColumn& parent, std::string_view name) {
    GrowingColumn* const child = parent.FindChild(name);
    return child != nullptr ? *child : AddField(parent, name);
  }
  // Most fields are text or whole numbers for a column that had one in the row before.
  [[gnu::always_inline]] void PutField(const Value& field, GrowingColumn& parent, int64_t row) {
    GrowingColumn& column = Child(parent, field.name);
    if (field.declared != nullptr || column.size() != row || row == 0 || !AppendAsIs(field, column))
      Put(field, column, row);
  }
  [[gnu::always_inline]] static bool AppendAsIs(const Value& value, GrowingColumn& column) {
    if (!column.type()) return false;
    if (column.type()->kind == TypeKind::kString && value.kind == Value::Kind::kString) {
      column.AppendBytes(value.text);
    } else if (column.type()->kind == TypeKind::kLong && value.kind == Value::Kind::kLong) {
      column.AppendFixed(value.integer);
    } else {
      return false;
    }
    return true;
  }
  GrowingColumn& AddField(GrowingColumn& parent, std::string_view name);
  GrowingColumn& AddChild(GrowingColumn& parent, std::string_view name);
  void Load(GrowingColumn& column, const Type& type);
  void Rank(GrowingColumn& column);
  void Fit(GrowingColumn& column, const Type& declared);
  bool Widen(GrowingColumn& column, const std::optional<Type>& wider);
  void Put(const Value& value, GrowingColumn& column, int64_t row);
  void PutScalar(const Value& value, GrowingColumn& column);
  bool FinishRow();
  void Undo();

  const ColumnRules& rules_;
  GrowingColumn root_{""};
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  int64_t next_rank_ = 0;
  int64_t attempt_ = 0;
  int64_t undone_ = 0;
  std::set<std::pair<const GrowingColumn*, std::string>> folded_names_;

  // Of the row that is being added.
  enum class Growth { kChild, kType };
  std::vector<std::pair<GrowingColumn*, Growth>> growth_;
  std::vector<std::pair<GrowingColumn*, Type>> too_narrow_;
};

}  // namespace headwater
