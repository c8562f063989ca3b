#pragma once

#include <arrow/api.h>
#include <gtest/gtest.h>

#include <random>
#include <string>

#include "base/arrow_status.h"
#include "base/temporary_folder.h"
#include "iceberg/parquet_reader.h"
#include "iceberg/parquet_writer.h"
#include "iceberg/table.h"
#include "model/columns.h"

namespace headwater::iceberg {

// What the tests of the Parquet writer and reader share: a place for one file, and seeded rows.
class ParquetTest : public testing::Test {
 protected:
  // Columns c0, c1 and so on. A type that ends in "!" is required.
  static Schema MakeSchema(const std::vector<std::string>& types) {
    Schema schema;
    for (const std::string& type : types) {
      const bool required = type.ends_with('!');
      schema.fields.push_back({.name = "c" + std::to_string(schema.fields.size()),
                               .type = Type::Parse(type.substr(0, type.size() - required)),
                               .required = required});
    }
    return AssignFieldIds(schema);
  }

  // Its pages are the smallest.
  static Schema KeyedBy(const std::string& type) {
    Schema schema = MakeSchema({type});
    schema.key = {0};
    return schema;
  }

  static Schema EveryType() {
    return MakeSchema({"long!",
                       "string!",
                       "uuid!",
                       "boolean",
                       "int",
                       "long",
                       "float",
                       "double",
                       "decimal(9, 2)",
                       "decimal(18, 0)",
                       "decimal(19, 4)",
                       "decimal(38, 10)",
                       "date",
                       "time",
                       "timestamp",
                       "timestamptz",
                       "string",
                       "uuid",
                       "binary",
                       "list<string>",
                       "list<boolean>",
                       "list<decimal(5, 1)>",
                       "list<uuid>!",
                       "list<list<int>>"});
  }

  // Each column gets its own share of nulls and number of distinct values.
  std::shared_ptr<arrow::RecordBatch> RandomRows(const Schema& schema, int64_t rows) {
    arrow::ArrayVector columns;
    for (const Field& field : schema.fields) {
      null_percent_ = std::array{0, 0, 10, 90, 100}[random_() % 5];
      distinct_ = std::array{1, 7, 300, 1 << 30, 1 << 30}[random_() % 5];
      const auto builder = Ok(arrow::MakeBuilder(ToArrow(field.type)));
      for (int64_t row = 0; row < rows; ++row) AppendRandom(field, *builder);
      columns.push_back(Ok(builder->Finish()));
    }
    return arrow::RecordBatch::Make(ToArrow(schema), rows, columns);
  }

  // One column, of `cell(row)`.
  template <typename Builder>
  static std::shared_ptr<arrow::RecordBatch> MakeRows(const Schema& schema, int64_t rows,
                                                      auto cell) {
    Builder builder(ToArrow(schema.fields[0].type), arrow::default_memory_pool());
    for (int64_t row = 0; row < rows; ++row) Ok(builder.Append(cell(row)));
    return arrow::RecordBatch::Make(ToArrow(schema), rows, {Ok(builder.Finish())});
  }

  std::string RandomBytes(size_t size) {
    std::string bytes(size, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random_());
    return bytes;
  }

  DataFile Write(const Schema& schema, const arrow::RecordBatchVector& batches,
                 Compression compression = Compression::kZstd) {
    store_->Delete(path_);
    return WriteDataFile(*store_, path_, schema, batches, compression, /*min_parallel_threads=*/2);
  }

  arrow::RecordBatchVector Scan(const Schema& schema) {
    arrow::RecordBatchVector batches;
    const auto next = ParquetReader(store_, path_).Scan(schema.fields);
    while (auto batch = next()) batches.push_back(std::move(batch));
    return batches;
  }

  static testing::AssertionResult Same(const arrow::RecordBatch& actual,
                                       const arrow::RecordBatch& expected) {
    Ok(actual.ValidateFull());
    for (int i = 0; i < expected.num_columns(); ++i) {
      const arrow::Array& column = *actual.column(i);
      if (!column.type()->Equals(expected.column(i)->type(), /*check_metadata=*/true) ||
          !column.Equals(expected.column(i))) {
        return testing::AssertionFailure() << expected.schema()->field(i)->ToString()
                                           << " differs, and came as " << column.type()->ToString();
      }
    }
    return testing::AssertionSuccess();
  }

  TemporaryFolder folder_;
  std::shared_ptr<ObjectStore> store_ = OpenLocalStore();
  std::string path_ = LocalLocation(folder_.path()) + "/rows.parquet";
  std::mt19937_64 random_{7};

 private:
  template <typename Builder>
  static void Append(arrow::ArrayBuilder& builder, auto value) {
    Ok(static_cast<Builder&>(builder).Append(value));
  }

  void AppendRandom(const Field& field, arrow::ArrayBuilder& out) {
    if (!field.required && random_() % 100 < null_percent_) return Ok(out.AppendNull());
    const uint64_t bits = (random_() % distinct_ + 1) * 0x9E3779B97F4A7C15;
    const auto wide = static_cast<int64_t>(bits);
    const auto narrow = static_cast<int32_t>(wide >> 32);
    switch (field.type.kind) {
      case TypeKind::kBoolean:
        return Append<arrow::BooleanBuilder>(out, wide < 0);
      case TypeKind::kInt:
        return Append<arrow::Int32Builder>(out, narrow);
      case TypeKind::kLong:
        return Append<arrow::Int64Builder>(out, wide);
      case TypeKind::kFloat:
        return Append<arrow::FloatBuilder>(out, static_cast<float>(narrow) / 8);
      case TypeKind::kDouble:
        return Append<arrow::DoubleBuilder>(out, narrow / 8.0);
      case TypeKind::kDecimal:
        return Append<arrow::Decimal128Builder>(
            out, arrow::Decimal128(arrow::Decimal128(wide, bits) %
                                   arrow::Decimal128::GetScaleMultiplier(field.type.precision)));
      case TypeKind::kDate:
        return Append<arrow::Date32Builder>(out, narrow);
      case TypeKind::kTime:
        return Append<arrow::Time64Builder>(out, static_cast<int64_t>(bits % 86'400'000'000));
      case TypeKind::kTimestamp:
      case TypeKind::kTimestampTz:
        return Append<arrow::TimestampBuilder>(out, wide);
      case TypeKind::kString:
      case TypeKind::kBinary:
        return Append<arrow::BinaryBuilder>(
            out, std::to_string(bits).substr(0, bits % 20) +
                     std::string(bits % 97 == 0 ? bits % 20'000 : 0, 'x'));
      case TypeKind::kUuid:
        return Append<arrow::FixedSizeBinaryBuilder>(out, std::format("{:016x}", bits));
      case TypeKind::kStruct: {
        auto& structs = static_cast<arrow::StructBuilder&>(out);
        Ok(structs.Append());
        for (int at = 0; at < structs.num_fields(); ++at)
          AppendRandom(field.type.children[at], *structs.field_builder(at));
        return;
      }
      case TypeKind::kList: {
        auto& lists = static_cast<arrow::ListBuilder&>(out);
        Ok(lists.Append());
        for (auto n = random_() % 500 == 0 ? 300 : random_() % 4; n > 0; --n) {
          AppendRandom(field.type.children[0], *lists.value_builder());
        }
      }
    }
  }

  uint64_t null_percent_ = 0;
  uint64_t distinct_ = 1;
};

}  // namespace headwater::iceberg
