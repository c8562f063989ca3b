#include "codec/yson.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstring>
#include <format>
#include <limits>
#include <utility>

namespace headwater::yson {
namespace {

using Kind = Value::Kind;

constexpr size_t kMaxVarintBytes = 10;

[[noreturn]] void Fail(std::string_view cause) {
  FailRecord(std::format("it is not YSON: {}", cause), "Write each record as one whole map.");
}

// Returns its size, or zero if it is cut or too long.
size_t ReadVarint(std::string_view bytes, uint64_t& value) {
  value = 0;
  for (size_t at = 0; at < std::min(bytes.size(), kMaxVarintBytes); ++at) {
    const uint64_t byte = static_cast<uint8_t>(bytes[at]);
    if (at == kMaxVarintBytes - 1 && byte > 1) break;
    value |= (byte & 0x7f) << (7 * at);
    if (byte < 0x80) return at + 1;
  }
  return 0;
}

int64_t FromZigzag(uint64_t value) { return static_cast<int64_t>((value >> 1) ^ -(value & 1)); }

template <typename T>
T NumberOf(std::string_view text) {
  T number{};
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), number);
  if (failure != std::errc() || end != text.end()) Fail("a number is malformed or too large");
  return number;
}

class Parser {
 public:
  Parser(std::string_view bytes, Document& document) : rest_(bytes), document_(document) {}

  void ReadAll() {
    ReadValue({});
    Takes(';');
    SkipSpace();
    if (!rest_.empty()) Fail("it goes on after its value");
  }

 private:
  void SkipSpace() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool Takes(char mark) {
    SkipSpace();
    if (!rest_.starts_with(mark)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string_view Take(uint64_t size) {
    if (size > rest_.size()) Fail("it ends inside a value");
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

  uint64_t TakeVarint() {
    uint64_t value = 0;
    const size_t size = ReadVarint(rest_, value);
    if (size == 0) Fail("a number is cut or too long");
    Take(size);
    return value;
  }

  std::string_view TakeWord() {
    const auto* const end = std::ranges::find_if_not(rest_, [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-' || c == '+';
    });
    if (end == rest_.begin()) Fail("a value is missing");
    return Take(end - rest_.begin());
  }

  // C's. One that C does not have stands for its own character.
  char TakeEscape() {
    constexpr std::string_view kLetters = "abfnrtv";
    if (rest_.empty()) Fail("it ends inside a string");
    const bool hex = rest_.starts_with('x');
    const std::string_view digits = rest_.substr(hex ? 1 : 0, hex || rest_[0] > '3' ? 2 : 3);
    uint8_t byte = 0;
    const char* const end = std::from_chars(digits.begin(), digits.end(), byte, hex ? 16 : 8).ptr;
    if (end != digits.begin()) {
      Take(end - rest_.begin());
      return static_cast<char>(byte);
    }
    const char c = Take(1)[0];
    return kLetters.contains(c) ? "\a\b\f\n\r\t\v"[kLetters.find(c)] : c;
  }

  std::string_view TakeQuoted() {
    std::string unescaped;
    while (true) {
      const std::string_view plain = Take(rest_.find_first_of("\"\\"));
      const bool ends = Take(1)[0] == '"';
      if (ends)
        return unescaped.empty() ? plain : document_.Keep(std::move(unescaped.append(plain)));
      unescaped.append(plain) += TakeEscape();
    }
  }

  std::string_view TakeString() {
    if (Takes(kString)) return Take(FromZigzag(TakeVarint()));
    if (Takes('"')) return TakeQuoted();
    const std::string_view word = TakeWord();
    if (std::isalpha(static_cast<unsigned char>(word[0])) == 0 && word[0] != '_')
      Fail("a string is missing");
    return word;
  }

  void ReadItems(Kind kind, std::string_view name, char close) {
    document_.Nest(kind, name, [&] {
      while (!Takes(close)) {
        std::string_view key;
        if (kind == Kind::kObject) {
          key = TakeString();
          if (!Takes('=')) Fail("a key has no value");
          if (!IsUtf8(key)) FailRecord("a field's name is not UTF-8 text");
        }
        ReadValue(key);
        if (!Takes(';') && !rest_.starts_with(close)) Fail("a list or a map is not closed");
      }
    });
  }

  void AddUnsigned(std::string_view name, uint64_t value) {
    if (std::in_range<int64_t>(value)) {
      document_.Add(Kind::kLong, name).integer = static_cast<int64_t>(value);
    } else {
      document_.Add(Kind::kDigits, name).text = document_.Keep(std::to_string(value));
    }
  }

  void AddDouble(std::string_view name, double value) {
    document_.Add(Kind::kDouble, name).integer = std::bit_cast<int64_t>(value);
  }

  void ReadNumber(std::string_view name) {
    const std::string_view word = TakeWord();
    if (word.ends_with('u')) {
      AddUnsigned(name, NumberOf<uint64_t>(word.substr(0, word.size() - 1)));
    } else if (word.find_first_of(".eE") != std::string_view::npos) {
      AddDouble(name, NumberOf<double>(word));
    } else {
      document_.Add(Kind::kLong, name).integer = NumberOf<int64_t>(word);
    }
  }

  void ReadLiteral(std::string_view name) {
    const std::string_view word = TakeWord();
    if (word == "true" || word == "false") {
      document_.Add(Kind::kBoolean, name).integer = word == "true" ? 1 : 0;
    } else if (word == "nan" || word == "inf" || word == "+inf" || word == "-inf") {
      AddDouble(name, NumberOf<double>(word));
    } else {
      Fail("a word after % is not known");
    }
  }

  void ReadValue(std::string_view name) {
    if (!Takes('<')) return ReadBareValue(name);
    document_.Nest(Kind::kObject, name, [&] {
      ReadItems(Kind::kObject, "$attributes", '>');
      ReadBareValue("$value");
    });
  }

  void ReadBareValue(std::string_view name) {
    if (Takes('{')) return ReadItems(Kind::kObject, name, '}');
    if (Takes('[')) return ReadItems(Kind::kArray, name, ']');
    if (Takes('%')) return ReadLiteral(name);
    if (Takes(kUnsigned)) return AddUnsigned(name, TakeVarint());
    if (!rest_.empty() && std::string_view("+-0123456789").contains(rest_[0]))
      return ReadNumber(name);
    if (Takes('#')) {
      document_.Add(Kind::kNull, name);
    } else if (Takes(kLong)) {
      document_.Add(Kind::kLong, name).integer = FromZigzag(TakeVarint());
    } else if (Takes(kDouble)) {
      std::memcpy(&document_.Add(Kind::kDouble, name).integer, Take(sizeof(double)).data(),
                  sizeof(double));
    } else if (rest_.starts_with(kFalse) || rest_.starts_with(kTrue)) {
      document_.Add(Kind::kBoolean, name).integer = Take(1)[0] == kTrue ? 1 : 0;
    } else {
      const std::string_view text = TakeString();
      document_.Add(IsUtf8(text) ? Kind::kString : Kind::kBytes, name).text = text;
    }
  }

  std::string_view rest_;
  Document& document_;
};

}  // namespace

Value& Parse(std::string_view bytes, Document& document) {
  document.Clear();
  Parser(bytes, document).ReadAll();
  return document.root();
}

size_t ScalarSize(std::string_view bytes) {
  const char marker = bytes[0];
  if (marker == kDouble) return 1 + sizeof(double);
  if (marker == kFalse || marker == kTrue) return 1;
  uint64_t value = 0;
  const size_t size = ReadVarint(bytes.substr(1), value);
  if (size == 0) return 1 + kMaxVarintBytes;
  return 1 + size + (marker == kString ? std::clamp<int64_t>(FromZigzag(value), 0, INT32_MAX) : 0);
}

void Writer::Varint(Marker marker, uint64_t value) {
  bytes_.push_back(marker);
  for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
  bytes_ += static_cast<char>(value);
}

void Writer::String(std::string_view value) {
  if (binary_) {
    Varint(kString, 2 * value.size());
    bytes_ += value;
    return;
  }
  bytes_ += '"';
  for (const unsigned char c : value) {
    if (c < ' ' || c > '~' || c == '"' || c == '\\') {
      bytes_ += std::format("\\x{:02X}", c);
    } else {
      bytes_ += static_cast<char>(c);
    }
  }
  bytes_ += '"';
}

void Writer::Long(int64_t value) {
  if (!binary_) return Mark(std::to_string(value));
  Varint(kLong, (static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63));
}

void Writer::Unsigned(uint64_t value) {
  if (!binary_) return Mark(std::to_string(value) + "u");
  Varint(kUnsigned, value);
}

void Writer::Double(double value) {
  if (binary_) {
    bytes_.push_back(kDouble);
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if (std::isfinite(value)) {
    bytes_ += std::format("{:#}", value);
  } else {
    bytes_ += std::isnan(value) ? "%nan" : value < 0 ? "%-inf" : "%inf";
  }
}

void Writer::Boolean(bool value) {
  if (!binary_) return Mark(value ? "%true" : "%false");
  bytes_.push_back(value ? kTrue : kFalse);
}

std::string Writer::Take() { return std::exchange(bytes_, {}); }

}  // namespace headwater::yson
