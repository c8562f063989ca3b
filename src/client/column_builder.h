#pragma once

#include <arrow/array/util.h>
#include <arrow/util/bitmap_builders.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "base/arrow_status.h"
#include "model/cell_buffer.h"
#include "model/schema.h"

// What the databases' decoders share: Arrow columns that are built in place, batch after batch.
// Each template's `Base` is a ColumnBuilder that adds a database's own ways to append.
namespace headwater {

// Nulls are kept as a list of rows, so that a value costs no bookkeeping.
class ColumnBuilder {
 public:
  explicit ColumnBuilder(const Type& type) : type_(ToArrow(type)) {}
  virtual ~ColumnBuilder() = default;

  virtual void AppendNull() = 0;
  virtual int64_t size() const = 0;

  // Forgets the rows from `rows` on.
  virtual void Truncate(int64_t rows);

  // The cells appended since the last call.
  virtual std::shared_ptr<arrow::Array> Finish() = 0;

  // How many values that the type cannot hold were made null since the last call.
  int64_t TakeNulledCount() { return std::exchange(nulled_, 0); }

 protected:
  void MarkNextRowNull() { null_rows_.Append(static_cast<uint32_t>(size())); }
  void CountNulled(int64_t values) { nulled_ += values; }

  // An array of the rows so far that has only its validity buffer.
  std::shared_ptr<arrow::ArrayData> FinishNulls();

 private:
  std::shared_ptr<arrow::DataType> type_;
  CellBuffer null_rows_;
  int64_t nulled_ = 0;
};

template <typename Base, typename Value>
class FixedWidthBuilder : public Base {
 public:
  using Base::Base;

  void AppendNull() final {
    this->MarkNextRowNull();
    values_.Append(Value{});
  }

  int64_t size() const final { return values_.size() / sizeof(Value); }

  void Truncate(int64_t rows) final {
    Base::Truncate(rows);
    values_.Truncate(rows * sizeof(Value));
  }

  std::shared_ptr<arrow::Array> Finish() final {
    const auto data = this->FinishNulls();
    auto values = values_.Finish();
    if constexpr (std::is_same_v<Value, bool>) {
      values = Ok(arrow::internal::BytesToBits(values->template span_as<uint8_t>()));
    }
    data->buffers.push_back(std::move(values));
    return arrow::MakeArray(data);
  }

 protected:
  // Nothing stands for a value that the type cannot hold.
  void Append(const std::optional<Value>& value) {
    if (value) [[likely]] {
      values_.Append(*value);
    } else {
      AppendNull();
      this->CountNulled(1);
    }
  }

 private:
  CellBuffer values_;
};

// A column whose rows are stretches of something else: bytes, or a list's elements.
template <typename Base>
class OffsetBuilder : public Base {
 public:
  using Base::Base;

  int64_t size() const final { return starts_.size() / sizeof(int32_t); }

  void Truncate(int64_t rows) final {
    if (rows == size()) return;
    Base::Truncate(rows);
    TruncateContent(starts_.As<int32_t>()[rows]);
    starts_.Truncate(rows * sizeof(int32_t));
  }

 protected:
  virtual void TruncateContent(int64_t size) = 0;

  void AddRow(int64_t start) { starts_.Append(static_cast<int32_t>(start)); }

  // An array of the rows so far that lacks only its content.
  std::shared_ptr<arrow::ArrayData> FinishOffsets(int64_t content_size) {
    auto data = this->FinishNulls();
    AddRow(content_size);
    data->buffers.push_back(starts_.Finish());
    return data;
  }

 private:
  CellBuffer starts_;
};

template <typename Base>
class BytesBuilder : public OffsetBuilder<Base> {
 public:
  using OffsetBuilder<Base>::OffsetBuilder;

  void AppendNull() final {
    this->MarkNextRowNull();
    this->AddRow(bytes_.size());
  }

  std::shared_ptr<arrow::Array> Finish() final {
    const auto data = this->FinishOffsets(bytes_.size());
    data->buffers.push_back(bytes_.Finish());
    return arrow::MakeArray(data);
  }

 protected:
  // `write` appends the value's bytes to the CellBuffer that it is given.
  void Append(const auto& write) {
    const int64_t start = bytes_.size();
    write(bytes_);
    this->AddRow(start);
  }

 private:
  void TruncateContent(int64_t size) final { bytes_.Truncate(size); }

  CellBuffer bytes_;
};

}  // namespace headwater
