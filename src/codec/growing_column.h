#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "model/cell_buffer.h"
#include "model/schema.h"

namespace headwater {

// An Arrow column that is built before its type is known. A row that says nothing of it costs
// nothing until a later one does.
class GrowingColumn {
 public:
  enum class State : uint8_t { kLeftOut, kValue, kNull, kUnavailable };

  // What its builder keeps with it.
  struct Traits {
    std::string path;  // Its name, after those of the structs around it.
    bool is_pinned = false;
    bool may_widen = true;  // Beyond what Iceberg promotes.
    bool is_time = false;   // Text is to be taken for a time.
    bool is_ignored = false;
    int64_t ticks_per_second = 0;  // Of a time that is given as a number. Zero if nobody has said.
    int64_t rank = INT64_MAX;      // Orders it among its siblings.
    int64_t typed_in = -1;         // The attempt at a row in which it got its type.
    const void* fitted_to = nullptr;
    int64_t fitted_in = -1;
  };

  explicit GrowingColumn(std::string name) : name_(std::move(name)) {}
  GrowingColumn(const GrowingColumn&) = delete;
  GrowingColumn& operator=(const GrowingColumn&) = delete;

  const std::string& name() const { return name_; }
  int64_t size() const { return states_.size(); }
  State StateAt(int64_t row) const {
    return row < size() ? states_.As<State>()[row] : State::kLeftOut;
  }

  // The cell of a date, a time or a whole number.
  int64_t NumberAt(int64_t row) const {
    return width_ == 4 ? values_.As<int32_t>()[row] : values_.As<int64_t>()[row];
  }

  // Without its children. Nothing while it has had no value.
  const std::optional<Type>& type() const { return type_; }
  void SetType(const Type& type);
  void ForgetType();

  // For a number. False, and no change, unless the type holds all its values exactly.
  bool Widen(const Type& type);

  const std::vector<std::unique_ptr<GrowingColumn>>& children() const { return children_; }
  [[gnu::always_inline]] GrowingColumn* FindChild(std::string_view name) {
    GrowingColumn* const child = *guess_;
    if (child == nullptr || !child->IsNamed(name)) return LookUp(name);
    guess_ = &child->next_;
    return child;
  }
  GrowingColumn& AddChild(std::string_view name);
  void RemoveLastChild();

  // Leaves out the rows that it lacks of so many.
  void PadTo(int64_t rows) {
    if (rows > size()) AppendEmpty(State::kLeftOut, rows - size());
  }
  void AppendEmpty(State state, int64_t count = 1);

  template <typename T>
  void AppendFixed(const T& value) {
    values_.Append(value);
    states_.Append(State::kValue);
  }
  void AppendBytes(std::string_view bytes) {
    values_.AppendBytes(bytes);
    ends_.Append(static_cast<int32_t>(values_.size()));
    states_.Append(State::kValue);
  }

  // A list or a struct, once its children have their cells.
  void AppendNested() {
    if (type_->kind == TypeKind::kList)
      ends_.Append(static_cast<int32_t>(children_.front()->size()));
    states_.Append(State::kValue);
  }

  // Makes room for so many times what it has.
  void Expect(double times);

  void Truncate(int64_t rows);

  // With those children that have a type, by rank. Nothing for a list or struct that has none.
  std::optional<Type> FullType() const;

  // Takes its cells, as so many rows of its FullType.
  std::shared_ptr<arrow::ArrayData> Finish(const Type& type, int64_t rows);

  Traits traits;

 private:
  // Most names are too short to be worth a call.
  [[gnu::always_inline]] bool IsNamed(std::string_view name) const {
    const size_t size = name.size();
    if (size != name_.size()) return false;
    if (size > 16) return name == name_;
    const auto agree = [&]<size_t Width>(size_t at) {
      return std::memcmp(&name[at], &name_[at], Width) == 0;
    };
    if (size >= 8) return agree.operator()<8>(0) && agree.operator()<8>(size - 8);
    if (size >= 4) return agree.operator()<4>(0) && agree.operator()<4>(size - 4);
    return size == 0 || (name[0] == name_[0] && name[size / 2] == name_[size / 2] &&
                         name.back() == name_.back());
  }

  GrowingColumn* LookUp(std::string_view name);
  bool has_ends() const { return type_ && width_ == 0 && type_->kind != TypeKind::kStruct; }
  std::shared_ptr<arrow::Buffer> Validity() const;

  std::string name_;
  std::optional<Type> type_;
  int width_ = 0;
  CellBuffer states_;
  CellBuffer values_;
  CellBuffer ends_;  // Of each row's bytes or elements, after a zero.
  std::vector<std::unique_ptr<GrowingColumn>> children_;
  std::unordered_map<std::string_view, GrowingColumn*> named_;

  // Fields mostly come in one order.
  GrowingColumn* next_ = nullptr;  // The sibling that last came after it.
  GrowingColumn* first_ = nullptr;
  GrowingColumn** guess_ = &first_;
};

}  // namespace headwater
