#include "client/mysql/binary_json.h"

#include <arrow/util/base64.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <format>

#include "client/mysql/decimal.h"
#include "client/mysql/temporal.h"
#include "client/mysql/wire.h"

namespace headwater::mysql {
namespace {

enum JsonType : uint8_t {
  kSmallObject = 0,
  kLargeObject = 1,
  kSmallArray = 2,
  kLargeArray = 3,
  kLiteral = 4,
  kInt16 = 5,
  kUint16 = 6,
  kInt32 = 7,
  kUint32 = 8,
  kInt64 = 9,
  kUint64 = 10,
  kDouble = 11,
  kString = 12,
  kOpaque = 15,
};

constexpr const char* kWhat = "a JSON value";
constexpr int kMaxDepth = 200;  // The server allows 100.
constexpr size_t kKeyLengthSize = 2;
constexpr size_t kBase64Line = 76;

[[noreturn]] void ThrowMalformed() { WireReader({}, kWhat).Fail(); }

std::string_view From(std::string_view bytes, size_t offset) {
  if (offset > bytes.size()) ThrowMalformed();
  return bytes.substr(offset);
}

// Bytes after their length, which has seven bits in each byte.
std::string_view TakeSized(WireReader& reader) {
  uint64_t size = 0;
  for (int shift = 0; shift < 35; shift += 7) {
    const uint8_t byte = reader.Byte();
    size |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return reader.Bytes(size);
  }
  reader.Fail();
}

void PrintInteger(std::integral auto value, CellBuffer& out) {
  constexpr int kMaxBytes = 20;
  char* const start = out.Reserve(kMaxBytes);
  out.Advance(std::to_chars(start, start + kMaxBytes, value).ptr - start);
}

// The shortest digits, with an exponent only where they are more than 15 places from the point.
void PrintDouble(double value, CellBuffer& out) {
  constexpr int kMostPlaces = 15;
  if (!std::isfinite(value)) ThrowMalformed();
  std::array<char, 48> buffer{};
  const auto print = [&](std::chars_format form) {
    return std::string_view(buffer.data(),
                            std::to_chars(buffer.begin(), buffer.end(), value, form).ptr);
  };
  const std::string_view scientific = print(std::chars_format::scientific);
  const std::string_view digits = scientific.substr(0, scientific.find('e'));
  const int exponent = std::stoi(std::string(scientific.substr(digits.size() + 1)));
  const auto count = std::ranges::count_if(digits, [](char c) { return c >= '0'; });
  if (exponent < -kMostPlaces || (exponent >= kMostPlaces && count <= exponent + 1)) {
    out.AppendBytes(digits);
    out.Append('e');
    return PrintInteger(exponent, out);
  }
  const std::string_view fixed = print(std::chars_format::fixed);
  out.AppendBytes(fixed);
  if (!fixed.contains('.')) out.AppendBytes(".0");
}

// How many bytes come before the first that needs an escape.
size_t CountPlain(std::string_view text) {
  using Bytes = uint8_t __attribute__((vector_size(8)));
  const auto needs_escape = [](auto c) { return (c < ' ') | (c == '"') | (c == '\\'); };
  size_t at = 0;
  for (Bytes bytes{}; at + sizeof bytes <= text.size(); at += sizeof bytes) {
    std::memcpy(&bytes, &text[at], sizeof bytes);
    if (std::bit_cast<uint64_t>(needs_escape(bytes)) != 0) break;
  }
  while (at < text.size() && needs_escape(static_cast<uint8_t>(text[at])) == 0) ++at;
  return at;
}

// A value of one of SQL's types.
std::string OpaqueText(FieldType field, std::string_view bytes) {
  WireReader reader(bytes, kWhat);
  std::string text;
  if (field == FieldType::kDecimal) {
    const int precision = reader.Byte();
    const int scale = reader.Byte();
    PrintStoredDecimal(reader.rest(), precision, scale, text);
    return text;
  }
  using enum FieldType;
  if (field == kDate || field == kOldTime || field == kOldDatetime || field == kOldTimestamp) {
    const Family family = field == kDate      ? Family::kDate
                          : field == kOldTime ? Family::kTime
                                              : Family::kDatetime;
    Temporal::FromPacked(family, reader.Read<int64_t>()).Print(family, 6, text);
    return '"' + text + '"';
  }
  const std::string encoded = arrow::util::base64_encode(bytes);
  for (size_t at = 0; at < encoded.size(); at += kBase64Line)
    text += (at == 0 ? "" : "\\n") + encoded.substr(at, kBase64Line);
  return std::format("\"base64:type{}:{}\"", std::to_underlying(field), text);
}

}  // namespace

// Entries point to their values, so in a damaged document many could share one and print without
// end. Each value is therefore charged for the bytes that it must have to itself.
class JsonValue::Printer {
 public:
  Printer(size_t bytes, CellBuffer& out) : budget_(bytes + 1), out_(out) {}

  void Print(const JsonValue& value, int depth) {
    Charge(1);
    if (!value.is_object() && !value.is_array()) return PrintScalar(value);
    if (depth == kMaxDepth) ThrowMalformed();
    out_.Append(value.is_object() ? '{' : '[');
    for (size_t at = 0, count = value.count(); at < count; ++at) {
      if (at > 0) out_.AppendBytes(", ");
      if (value.is_object()) {
        PrintJsonString(Charged(value.KeyAt(at)), out_);
        out_.AppendBytes(": ");
      }
      Print(value.At(at), depth + 1);
    }
    out_.Append(value.is_object() ? '}' : ']');
  }

 private:
  void Charge(size_t bytes) {
    if (bytes > budget_) ThrowMalformed();
    budget_ -= bytes;
  }

  std::string_view Charged(std::string_view bytes) {
    Charge(bytes.size());
    return bytes;
  }

  void PrintScalar(const JsonValue& value) {
    constexpr std::array<std::string_view, 3> kLiterals = {"null", "true", "false"};
    WireReader reader(value.bytes_, kWhat);
    switch (value.type_) {
      case kLiteral: {
        const uint8_t which = reader.Byte();
        if (which >= kLiterals.size()) reader.Fail();
        return out_.AppendBytes(kLiterals[which]);
      }
      case kInt16:
        return PrintInteger(reader.Read<int16_t>(), out_);
      case kUint16:
        return PrintInteger(reader.Read<uint16_t>(), out_);
      case kInt32:
        return PrintInteger(reader.Read<int32_t>(), out_);
      case kUint32:
        return PrintInteger(reader.Read<uint32_t>(), out_);
      case kInt64:
        return PrintInteger(reader.Read<int64_t>(), out_);
      case kUint64:
        return PrintInteger(reader.Read<uint64_t>(), out_);
      case kDouble:
        return PrintDouble(std::bit_cast<double>(reader.Read<uint64_t>()), out_);
      case kString:
        return PrintJsonString(Charged(TakeSized(reader)), out_);
      case kOpaque: {
        const FieldType field{reader.Byte()};
        return out_.AppendBytes(OpaqueText(field, Charged(TakeSized(reader))));
      }
      default:
        reader.Fail();
    }
  }

  size_t budget_;
  CellBuffer& out_;
};

JsonValue JsonValue::Root(std::string_view document) {
  static constexpr char kNull = 0;
  if (document.empty()) return {kLiteral, {&kNull, 1}};
  return {static_cast<uint8_t>(document.front()), document.substr(1)};
}

// A container is its count and its size, an entry for each key, one for each value, and the rest.
JsonValue::JsonValue(uint8_t type, std::string_view bytes) : type_(type), bytes_(bytes) {
  if (!is_object() && !is_array()) return;
  bytes_ = WireReader(bytes, kWhat).Bytes(OffsetAt(offset_size()));
  if (count() > bytes_.size()) ThrowMalformed();
}

bool JsonValue::is_object() const { return type_ == kSmallObject || type_ == kLargeObject; }
bool JsonValue::is_array() const { return type_ == kSmallArray || type_ == kLargeArray; }
size_t JsonValue::offset_size() const {
  return type_ == kLargeObject || type_ == kLargeArray ? 4 : 2;
}
size_t JsonValue::count() const { return OffsetAt(0); }

uint64_t JsonValue::OffsetAt(size_t place) const {
  WireReader reader(From(bytes_, place), kWhat);
  return offset_size() == 2 ? reader.Read<uint16_t>() : reader.Read<uint32_t>();
}

std::string_view JsonValue::KeyAt(size_t index) const {
  const size_t entry = 2 * offset_size() + index * (offset_size() + kKeyLengthSize);
  const auto size = WireReader(From(bytes_, entry + offset_size()), kWhat).Read<uint16_t>();
  return WireReader(From(bytes_, OffsetAt(entry)), kWhat).Bytes(size);
}

JsonValue JsonValue::At(size_t index) const {
  const size_t keys = is_object() ? count() * (offset_size() + kKeyLengthSize) : 0;
  const size_t entry = 2 * offset_size() + keys + index * (1 + offset_size());
  WireReader reader(From(bytes_, entry), kWhat);
  const uint8_t type = reader.Byte();
  // A value that fits in place of its offset is stored there.
  const bool is_inline = type >= kLiteral && type <= (offset_size() == 2 ? kUint16 : kUint32);
  return {type, is_inline ? reader.Bytes(offset_size()) : From(bytes_, OffsetAt(entry + 1))};
}

void JsonValue::Print(CellBuffer& out) const { Printer(bytes_.size(), out).Print(*this, 0); }

void PrintJsonString(std::string_view text, CellBuffer& out) {
  constexpr std::string_view kEscaped = "\"\\\b\f\n\r\t";
  constexpr std::string_view kLetters = "\"\\bfnrt";
  out.Append('"');
  while (true) {
    const size_t plain = CountPlain(text);
    out.AppendBytes(text.substr(0, plain));
    if (plain == text.size()) break;
    if (const size_t known = kEscaped.find(text[plain]); known != std::string_view::npos) {
      out.Append('\\');
      out.Append(kLetters[known]);
    } else {
      out.AppendBytes(std::format("\\u{:04x}", static_cast<int>(text[plain])));
    }
    text.remove_prefix(plain + 1);
  }
  out.Append('"');
}

}  // namespace headwater::mysql
