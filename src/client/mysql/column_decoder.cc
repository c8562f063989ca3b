#include "client/mysql/column_decoder.h"

#include <arrow/api.h>
#include <simdjson.h>

#include <bit>
#include <charconv>
#include <format>
#include <utility>

#include "base/error.h"
#include "client/mysql/binary_json.h"
#include "client/mysql/decimal.h"
#include "client/mysql/temporal.h"
#include "client/mysql/wire.h"

namespace headwater::mysql {
namespace {

[[noreturn]] void ThrowMalformed(std::string_view what) {
  throw Error(ErrorKind::kInput, std::format("{} is malformed", what));
}

template <typename T>
T ParseNumber(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) ThrowMalformed("a number");
  return value;
}

__int128 ReadInteger(std::string_view cell, FieldType field, bool is_unsigned) {
  if (field == FieldType::kBit) return BigEndian(cell);
  const uint64_t bits = LittleEndian(cell);
  if (field == FieldType::kYear) return bits == 0 ? 0 : 1900 + bits;
  if (is_unsigned) return bits;
  const size_t unused = 64 - 8 * cell.size();
  return static_cast<int64_t>(bits << unused) >> unused;
}

double ReadFloat(std::string_view cell) {
  const uint64_t bits = LittleEndian(cell);
  return cell.size() == 4 ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                          : std::bit_cast<double>(bits);
}

// An ENUM's zero is the empty text that a lenient server stores for a wrong label.
void PrintLabels(const CellForm& form, uint64_t number, std::string& out) {
  const size_t count = form.labels.size();
  if (form.field == FieldType::kEnum) {
    if (number > count) ThrowMalformed("an ENUM");
    if (number > 0) out += form.labels[number - 1];
    return;
  }
  if (std::cmp_greater(std::bit_width(number), count)) ThrowMalformed("a SET");
  const size_t start = out.size();
  for (; number != 0; number &= number - 1) {
    if (out.size() > start) out += ',';
    out += form.labels[std::countr_zero(number)];
  }
}

template <typename Value>
class IntegerDecoder final : public FixedWidthBuilder<ColumnDecoder, Value> {
 public:
  IntegerDecoder(const Type& lake, bool is_unsigned)
      : FixedWidthBuilder<ColumnDecoder, Value>(lake), is_unsigned_(is_unsigned) {}

  void AppendStored(std::string_view cell, const CellForm& form) override {
    this->Append(static_cast<Value>(ReadInteger(cell, form.field, is_unsigned_)));
  }

  void AppendText(std::string_view cell) override {
    this->Append(ParseNumber<std::conditional_t<(sizeof(Value) > 8), uint64_t, Value>>(cell));
  }

 private:
  bool is_unsigned_;
};

template <typename Value>
class FloatDecoder final : public FixedWidthBuilder<ColumnDecoder, Value> {
 public:
  using FixedWidthBuilder<ColumnDecoder, Value>::FixedWidthBuilder;

  void AppendStored(std::string_view cell, const CellForm& /*form*/) override {
    this->Append(static_cast<Value>(ReadFloat(cell)));
  }
  void AppendText(std::string_view cell) override {
    this->Append(static_cast<Value>(ParseNumber<double>(cell)));
  }
};

class DecimalDecoder final : public FixedWidthBuilder<ColumnDecoder, __int128> {
 public:
  explicit DecimalDecoder(const Type& lake) : FixedWidthBuilder(lake), scale_(lake.scale) {}

  void AppendStored(std::string_view cell, const CellForm& form) override {
    Append(ReadStoredDecimal(cell, form.precision, form.scale));
  }
  void AppendText(std::string_view cell) override { Append(ParseDecimal(cell, scale_)); }

 private:
  int scale_;
};

template <typename Value, auto kConvert>
class TemporalDecoder final : public FixedWidthBuilder<ColumnDecoder, Value> {
 public:
  TemporalDecoder(const Type& lake, Family family)
      : FixedWidthBuilder<ColumnDecoder, Value>(lake), family_(family) {}

  void AppendStored(std::string_view cell, const CellForm& form) override {
    this->Append((Temporal::FromStored(family_, cell, form.scale).*kConvert)());
  }
  void AppendText(std::string_view cell) override {
    this->Append((Temporal::Parse(family_, cell).*kConvert)());
  }

 private:
  Family family_;
};

// For the types whose values are their text, in a character set or in none.
class StringDecoder : public BytesBuilder<ColumnDecoder> {
 public:
  StringDecoder(const Type& lake, std::shared_ptr<const Charset> charset)
      : BytesBuilder(lake), charset_(std::move(charset)) {}

  void AppendStored(std::string_view cell, const CellForm& /*form*/) override { AppendText(cell); }

  void AppendText(std::string_view cell) final {
    if (const auto text = charset_ ? charset_->ToUtf8(cell, converted_) : cell) [[likely]] {
      Append([&](CellBuffer& out) { out.AppendBytes(*text); });
    } else {
      AppendNull();
      CountNulled(1);
    }
  }

 private:
  std::shared_ptr<const Charset> charset_;
  std::string converted_;
};

// For those that are stored as something else.
class PrintingDecoder final : public StringDecoder {
 public:
  PrintingDecoder(const Type& lake, ColumnType type)
      : StringDecoder(lake, lake.kind == TypeKind::kString ? Charset::Unicode("utf8mb4") : nullptr),
        type_(std::move(type)) {}

  void AppendStored(std::string_view cell, const CellForm& form) override {
    text_.clear();
    PrintStored(type_, form, cell, text_);
    AppendText(text_);
  }

 private:
  ColumnType type_;
  std::string text_;
};

class JsonDecoder final : public StringDecoder {
 public:
  explicit JsonDecoder(const Type& lake) : StringDecoder(lake, Charset::Unicode("utf8mb4")) {}

  void AppendStored(std::string_view cell, const CellForm& /*form*/) override {
    bool is_valid = true;
    Append([&](CellBuffer& out) {
      const int64_t start = out.size();
      JsonValue::Root(cell).Print(out);
      is_valid = simdjson::validate_utf8(out.view().substr(start));
    });
    if (is_valid) return;
    Truncate(size() - 1);
    AppendNull();
    CountNulled(1);
  }
};

class VectorDecoder final : public OffsetBuilder<ColumnDecoder> {
 public:
  using OffsetBuilder::OffsetBuilder;

  void AppendStored(std::string_view cell, const CellForm& /*form*/) override { AppendText(cell); }

  void AppendText(std::string_view cell) override {
    if (cell.size() % sizeof(float) != 0) ThrowMalformed("a vector");
    AddRow(count());
    floats_.AppendBytes(cell);
  }

  void AppendNull() override {
    MarkNextRowNull();
    AddRow(count());
  }

  std::shared_ptr<arrow::Array> Finish() override {
    const int64_t floats = count();
    const auto data = FinishOffsets(floats);
    data->child_data.push_back(
        arrow::ArrayData::Make(arrow::float32(), floats, {nullptr, floats_.Finish()}, 0));
    return arrow::MakeArray(data);
  }

 private:
  int64_t count() const { return floats_.size() / sizeof(float); }
  void TruncateContent(int64_t size) override { floats_.Truncate(size * sizeof(float)); }

  CellBuffer floats_;
};

std::unique_ptr<ColumnDecoder> MakeIntegerDecoder(const Type& lake, bool is_unsigned) {
  if (lake.kind == TypeKind::kInt)
    return std::make_unique<IntegerDecoder<int32_t>>(lake, is_unsigned);
  if (lake.kind == TypeKind::kLong)
    return std::make_unique<IntegerDecoder<int64_t>>(lake, is_unsigned);
  return std::make_unique<IntegerDecoder<__int128>>(lake, is_unsigned);
}

}  // namespace

bool Stores(const CellForm& form, const ColumnType& type) {
  if (form.field != type.field()) return false;
  switch (type.family()) {
    case Family::kDecimal:
      return form.precision == type.size && form.scale == type.scale;
    case Family::kBit:
      return form.precision == type.size;
    case Family::kDatetime:
    case Family::kTimestamp:
    case Family::kTime:
      return form.scale == type.scale;
    default:
      return true;
  }
}

void PrintStored(const ColumnType& type, const CellForm& form, std::string_view cell,
                 std::string& out) {
  const auto print_temporal = [&](Family family) {
    Temporal::FromStored(family, cell, form.scale).Print(family, static_cast<int>(type.scale), out);
  };
  switch (form.field) {
    using enum FieldType;
    case kFloat:
    case kDouble:
      std::format_to(std::back_inserter(out), "{}", ReadFloat(cell));
      return;
    case kDecimal:
      return PrintStoredDecimal(cell, form.precision, form.scale, out);
    case kDate:
      return print_temporal(Family::kDate);
    case kDatetime:
      return print_temporal(Family::kDatetime);
    case kTimestamp:
      return print_temporal(Family::kTimestamp);
    case kTime:
      return print_temporal(Family::kTime);
    case kEnum:
    case kSet:
      return PrintLabels(form, LittleEndian(cell), out);
    default:
      break;
  }
  if (form.length_bytes == 0) {
    std::format_to(std::back_inserter(out), "{}", ReadInteger(cell, form.field, type.is_unsigned));
    return;
  }
  out += cell;
  // The binlog leaves off the zeros that pad a BINARY.
  if (form.field == FieldType::kChar && type.charset.empty() && cell.size() < form.size)
    out.append(form.size - cell.size(), '\0');
}

std::unique_ptr<ColumnDecoder> ColumnDecoder::Make(const ColumnType& type, bool as_text,
                                                   std::shared_ptr<const Charset> charset) {
  const Type lake = LakeType(type, as_text);
  const Family family = type.family();
  if (family == Family::kText) return std::make_unique<StringDecoder>(lake, std::move(charset));
  if (family == Family::kJson) return std::make_unique<JsonDecoder>(lake);
  if (lake.kind == TypeKind::kString || type.field() == FieldType::kChar)
    return std::make_unique<PrintingDecoder>(lake, type);
  switch (family) {
    case Family::kFloat:
      return std::make_unique<FloatDecoder<float>>(lake);
    case Family::kDouble:
      return std::make_unique<FloatDecoder<double>>(lake);
    case Family::kDecimal:
      return std::make_unique<DecimalDecoder>(lake);
    case Family::kDate:
      return std::make_unique<TemporalDecoder<int32_t, &Temporal::Days>>(lake, family);
    case Family::kDatetime:
    case Family::kTimestamp:
      return std::make_unique<TemporalDecoder<int64_t, &Temporal::Micros>>(lake, family);
    case Family::kTime:
      return std::make_unique<TemporalDecoder<int64_t, &Temporal::SignedMicros>>(lake, family);
    case Family::kBinary:
      return std::make_unique<StringDecoder>(lake, nullptr);
    case Family::kVector:
      return std::make_unique<VectorDecoder>(lake);
    default:
      return MakeIntegerDecoder(lake, type.is_unsigned);
  }
}

}  // namespace headwater::mysql
