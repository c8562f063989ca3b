#include <arrow/api.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/ipc/reader.h>
#include <parquet/arrow/reader.h>

#include <algorithm>
#include <format>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "codec/records.h"
#include "model/columns.h"

namespace headwater {
namespace {

constexpr int64_t kRowsPerRead = 1024;

[[noreturn]] void FailDamaged(const char* format) {
  throw Error(ErrorKind::kInput, std::format("it is not {}, or it is damaged or cut short", format),
              "Copy it again, or name its format.");
}

// The narrowest that holds its values.
std::optional<Type> TypeOf(const arrow::DataType& type) {
  using enum TypeKind;
  using Id = arrow::Type;
  const Id::type id = type.id();
  if (id == Id::DICTIONARY)
    return TypeOf(*static_cast<const arrow::DictionaryType&>(type).value_type());
  if (id == Id::EXTENSION) {
    const auto& extension = static_cast<const arrow::ExtensionType&>(type);
    return extension.extension_name() == "arrow.uuid" ? Type{kUuid}
                                                      : TypeOf(*extension.storage_type());
  }
  if (id == Id::STRUCT) {
    Type fields = Type::Struct({});
    for (const auto& field : type.fields()) {
      std::optional<Type> inner = TypeOf(*field->type());
      if (!inner) return std::nullopt;
      fields.children.push_back({field->name(), *std::move(inner)});
    }
    return fields;
  }
  if (id == Id::LIST || id == Id::MAP || id == Id::LARGE_LIST || id == Id::FIXED_SIZE_LIST) {
    return TypeOf(*type.field(0)->type()).transform(Type::List);
  }
  if (arrow::is_decimal(id)) {
    const auto& decimal = static_cast<const arrow::DecimalType&>(type);
    return decimal.precision() <= 38 ? Type::Decimal(decimal.precision(), decimal.scale())
                                     : Type{kString};
  }
  if (id == Id::UINT64) return Type::Decimal(20, 0);
  if (arrow::is_integer(id)) return Type{id == Id::INT64 || id == Id::UINT32 ? kLong : kInt};
  if (arrow::is_floating(id)) return Type{id == Id::DOUBLE ? kDouble : kFloat};
  if (id == Id::BOOL) return Type{kBoolean};
  if (arrow::is_date(id)) return Type{kDate};
  if (arrow::is_time(id)) return Type{kTime};
  if (id == Id::TIMESTAMP)
    return Type{static_cast<const arrow::TimestampType&>(type).timezone().empty() ? kTimestamp
                                                                                  : kTimestampTz};
  if (arrow::is_string(id) || id == Id::STRING_VIEW || id == Id::NA) return Type{kString};
  if (arrow::is_binary(id) || id == Id::BINARY_VIEW || id == Id::FIXED_SIZE_BINARY)
    return Type{kBinary};
  return std::nullopt;
}

// Gives Arrow's batches the lake's types.
class TypedBatches {
 public:
  TypedBatches(std::shared_ptr<arrow::RecordBatchReader> batches, const char* format,
               int64_t max_bytes, bool cuts_times)
      : batches_(std::move(batches)), format_(format), max_bytes_(max_bytes) {
    cast_.allow_time_truncate = cuts_times;
    if (!batches_) FailDamaged(format);
    for (const auto& field : batches_->schema()->fields()) {
      const std::optional<Type> type = TypeOf(*field->type());
      if (!type) {
        throw Error(ErrorKind::kInput,
                    std::format("the column \"{}\" is a {}, which is not supported", field->name(),
                                field->type()->name()),
                    "Write it as text.");
      }
      schema_.fields.push_back({field->name(), *type});
    }
  }

  std::optional<Records> Next() {
    arrow::RecordBatchVector batches;
    for (int64_t bytes = 0; bytes < max_bytes_;) {
      const auto batch = batches_->Next();
      if (!batch.ok() || (*batch && !(*batch)->ValidateFull().ok())) FailDamaged(format_);
      if (!*batch) break;
      batches.push_back(Normalize(**batch));
      bytes += BytesOf(*batches.back());
    }
    if (batches.empty()) return std::nullopt;
    return Records{schema_, std::vector(schema_.fields.size(), Records::Notation::kTyped),
                   ChangeBatch::Upserts(Concatenate(batches))};
  }

 private:
  std::shared_ptr<arrow::RecordBatch> Normalize(const arrow::RecordBatch& batch) const {
    UseArrowCompute();
    arrow::ArrayVector columns;
    for (const Field& field : schema_.fields) {
      const auto type = ToArrow(field.type);
      auto cast =
          arrow::compute::Cast(*batch.column(static_cast<int>(columns.size())), type, cast_);
      if (!cast.ok()) {
        throw Error(
            ErrorKind::kInput,
            std::format("a value of \"{}\" does not fit {}", field.name, field.type.ToString()),
            "Times are kept to the microsecond. Round finer ones, or write them as text.");
      }
      columns.push_back(Ok((*cast)->View(type)));
    }
    return arrow::RecordBatch::Make(ToArrow(schema_), batch.num_rows(), std::move(columns));
  }

  std::shared_ptr<arrow::RecordBatchReader> batches_;
  const char* format_;
  int64_t max_bytes_;
  arrow::compute::CastOptions cast_;
  Schema schema_;
};

}  // namespace

NextRecords ReadParquet(std::shared_ptr<arrow::io::RandomAccessFile> input, int64_t max_bytes,
                        bool cuts_times) {
  constexpr const char* kFormat = "a Parquet file";
  parquet::ReaderProperties properties;
  properties.enable_buffered_stream();
  properties.set_page_checksum_verification(true);
  parquet::ArrowReaderProperties arrow_properties;
  arrow_properties.set_batch_size(kRowsPerRead);
  arrow_properties.set_pre_buffer(false);
  arrow_properties.set_arrow_extensions_enabled(true);
  arrow_properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
  parquet::arrow::FileReaderBuilder builder;
  std::unique_ptr<parquet::arrow::FileReader> file;
  if (!builder.Open(std::move(input), properties).ok() ||
      !builder.properties(arrow_properties)->Build(&file).ok())
    FailDamaged(kFormat);
  TypedBatches batches(file->GetRecordBatchReader().ValueOr(nullptr), kFormat, max_bytes,
                       cuts_times);
  return [both = std::make_shared<std::pair<decltype(file), TypedBatches>>(
              std::move(file), std::move(batches))] { return both->second.Next(); };
}

NextRecords ReadArrow(const std::shared_ptr<arrow::io::InputStream>& input, int64_t max_bytes) {
  return std::bind_front(
      &TypedBatches::Next,
      TypedBatches(arrow::ipc::RecordBatchStreamReader::Open(input).ValueOr(nullptr),
                   "an Arrow stream", max_bytes, /*cuts_times=*/true));
}

}  // namespace headwater
