#include "client/postgres/column_decoder.h"

#include <arrow/api.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/error.h"
#include "client/postgres/array_formats.h"
#include "client/postgres/cell_formats.h"
#include "model/cell_buffer.h"

namespace headwater::postgres {

// search_path and quote_all_identifiers decide how regclass and its kin print. lc_monetary stays
// the database's own, because it says where the decimal point of a stored amount lies.
const std::string_view kValueSettingsSql =
    "SET client_encoding = 'UTF8'; SET DateStyle = 'ISO, YMD'; SET IntervalStyle = 'postgres'; "
    "SET TimeZone = 'UTC'; SET extra_float_digits = 3; SET bytea_output = 'hex'; "
    "SET search_path = pg_catalog; SET quote_all_identifiers = off";

namespace {

// Built-in types have the same OID on every server.
enum TypeOid : uint32_t {
  kBool = 16,
  kBytea = 17,
  kName = 19,
  kInt8 = 20,
  kInt2 = 21,
  kInt4 = 23,
  kText = 25,
  kOid = 26,
  kJson = 114,
  kFloat4 = 700,
  kFloat8 = 701,
  kBpchar = 1042,
  kVarchar = 1043,
  kDate = 1082,
  kTime = 1083,
  kTimestamp = 1114,
  kTimestampTz = 1184,
  kNumeric = 1700,
  kUuid = 2950,
  kJsonb = 3802,
};

template <typename Format>
class FixedWidthDecoder final : public FixedWidthBuilder<ColumnDecoder, typename Format::Value> {
 public:
  explicit FixedWidthDecoder(const Type& type, Format format = {})
      : FixedWidthBuilder<ColumnDecoder, typename Format::Value>(type), format_(format) {}

  void AppendBinary(std::string_view cell) override { this->Append(format_.Binary(cell)); }
  void AppendText(std::string_view cell) override { this->Append(format_.Text(cell)); }

 private:
  Format format_;
};

template <typename Format>
class BytesDecoder final : public BytesBuilder<ColumnDecoder> {
 public:
  using BytesBuilder::BytesBuilder;

  void AppendBinary(std::string_view cell) override {
    Append([&](CellBuffer& out) { Format::Binary(cell, out); });
  }

  void AppendText(std::string_view cell) override {
    Append([&](CellBuffer& out) { Format::Text(cell, out); });
  }
};

class ListDecoder final : public OffsetBuilder<ColumnDecoder> {
 public:
  ListDecoder(const Type& type, std::unique_ptr<ColumnDecoder> elements, char delimiter)
      : OffsetBuilder(type), elements_(std::move(elements)), delimiter_(delimiter) {}

  void AppendBinary(std::string_view cell) override {
    Append([&] { ReadBinaryArray(cell, *elements_); });
  }

  void AppendText(std::string_view cell) override {
    Append([&] { ReadTextArray(cell, delimiter_, scratch_, *elements_); });
  }

  void AppendNull() override {
    MarkNextRowNull();
    AddRow(elements_->size());
  }

  std::shared_ptr<arrow::Array> Finish() override {
    const auto data = FinishOffsets(elements_->size());
    data->child_data.push_back(elements_->Finish()->data());
    std::string().swap(scratch_);
    return arrow::MakeArray(data);
  }

 private:
  void Append(const auto& read_elements) {
    const int64_t start = elements_->size();
    try {
      read_elements();
    } catch (const Error&) {
      elements_->Truncate(start);
      elements_->TakeNulledCount();
      throw;
    }
    AddRow(start);
    CountNulled(elements_->TakeNulledCount());
  }

  void TruncateContent(int64_t size) override { elements_->Truncate(size); }

  std::unique_ptr<ColumnDecoder> elements_;
  char delimiter_;
  std::string scratch_;
};

// How a value that is not an array is read.
struct Scalar {
  Type type;
  std::unique_ptr<ColumnDecoder> (*make)(const Type&);
  bool reads_binary = true;
};

template <typename Concrete>
std::unique_ptr<ColumnDecoder> MakeDecoder(const Type& type) {
  return std::make_unique<Concrete>(type);
}

std::unique_ptr<ColumnDecoder> MakeDecimalDecoder(const Type& type) {
  return std::make_unique<FixedWidthDecoder<DecimalFormat>>(
      type, DecimalFormat{.precision = type.precision, .scale = type.scale});
}

template <typename Format>
Scalar FixedWidth(TypeKind kind) {
  return {.type = {.kind = kind}, .make = MakeDecoder<FixedWidthDecoder<Format>>};
}

template <typename Format>
Scalar Bytes(TypeKind kind = TypeKind::kString) {
  return {.type = {.kind = kind}, .make = MakeDecoder<BytesDecoder<Format>>};
}

Scalar ServerText() {
  Scalar scalar = Bytes<StringFormat>();
  scalar.reads_binary = false;
  return scalar;
}

// Past an offset of 4, a numeric's modifier holds its precision in the high half and its scale in
// the low 11 bits, signed. The scale may be negative, or larger than the precision.
Scalar Numeric(int32_t modifier) {
  if (modifier < 4) return Bytes<NumericTextFormat>();
  const int precision = (modifier - 4) >> 16;
  const int scale = (((modifier - 4) & 0x7FF) ^ 0x400) - 0x400;
  const int digits = scale < 0 ? precision - scale : std::max(precision, scale);
  if (digits > arrow::Decimal128Type::kMaxPrecision) return Bytes<NumericTextFormat>();
  return {.type = Type::Decimal(digits, std::max(scale, 0)), .make = MakeDecimalDecoder};
}

Scalar NaturalScalar(const ColumnType& type) {
  if (type.is_enum) return Bytes<StringFormat>();
  switch (type.oid) {
    case kBool:
      return FixedWidth<BooleanFormat>(TypeKind::kBoolean);
    case kInt2:
      return FixedWidth<IntegerFormat<int16_t, int32_t>>(TypeKind::kInt);
    case kInt4:
      return FixedWidth<IntegerFormat<int32_t, int32_t>>(TypeKind::kInt);
    case kInt8:
      return FixedWidth<IntegerFormat<int64_t, int64_t>>(TypeKind::kLong);
    case kOid:
      return FixedWidth<IntegerFormat<uint32_t, int64_t>>(TypeKind::kLong);
    case kFloat4:
      return FixedWidth<FloatFormat<uint32_t, float>>(TypeKind::kFloat);
    case kFloat8:
      return FixedWidth<FloatFormat<uint64_t, double>>(TypeKind::kDouble);
    case kNumeric:
      return Numeric(type.as_text ? -1 : type.modifier);
    case kDate:
      return FixedWidth<DateFormat>(TypeKind::kDate);
    case kTime:
      return FixedWidth<TimeFormat>(TypeKind::kTime);
    case kTimestamp:
      return FixedWidth<TimestampFormat>(TypeKind::kTimestamp);
    case kTimestampTz:
      return FixedWidth<TimestampFormat>(TypeKind::kTimestampTz);
    case kUuid:
      return FixedWidth<UuidFormat>(TypeKind::kUuid);
    case kBytea:
      return Bytes<ByteaFormat>(TypeKind::kBinary);
    case kJsonb:
      return Bytes<JsonbFormat>();
    case kText:
    case kVarchar:
    case kBpchar:
    case kName:
    case kJson:
      return Bytes<StringFormat>();
    default:
      return ServerText();
  }
}

bool IsList(const ColumnType& type) { return type.dimensions == 1 && !type.as_text; }

// For the column's values, or for their elements if it is a list.
Scalar ScalarOf(const ColumnType& type) {
  if (type.dimensions > 0 && !IsList(type)) return ServerText();
  Scalar scalar = NaturalScalar(type);
  if (type.as_text && scalar.type.kind != TypeKind::kString) return ServerText();
  return scalar;
}

}  // namespace

Type LakeType(const ColumnType& type) {
  return IsList(type) ? Type::List(ScalarOf(type).type) : ScalarOf(type).type;
}

bool ReadsBinary(const ColumnType& type) { return ScalarOf(type).reads_binary; }

std::unique_ptr<ColumnDecoder> ColumnDecoder::Make(const ColumnType& type) {
  const Scalar scalar = ScalarOf(type);
  auto decoder = scalar.make(scalar.type);
  if (!IsList(type)) return decoder;
  return std::make_unique<ListDecoder>(LakeType(type), std::move(decoder), type.delimiter);
}

}  // namespace headwater::postgres
