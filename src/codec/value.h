#pragma once

#include <bit>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace headwater {

struct Declaration;

// Throws the input error for a record that cannot be taken. The caller knows its place.
[[noreturn]] void FailRecord(const std::string& reason,
                             const std::string& remedy = "Correct the record.");

// One value of a record, in any format. What it holds lies right after it in memory.
struct Value {
  enum class Kind : uint8_t {
    kNull,
    kBoolean,
    kLong,
    kDouble,
    kDigits,  // An exact number, in `text`.
    kString,
    kText,  // It may spell any other value, as in CSV.
    kBytes,
    kDate,  // In days; the next three in microseconds.
    kTime,
    kTimestamp,
    kTimestampTz,
    kArray,
    kObject,
  };

  template <typename V>
  struct Items {
    struct Iterator {
      V& operator*() const { return *at; }
      void operator++() { at += at->size; }
      bool operator==(const Iterator& other) const = default;
      V* at;
    };
    Iterator begin() const { return {whole + 1}; }
    Iterator end() const { return {whole + whole->size}; }
    V* whole;
  };

  // Of an array or an object.
  Items<Value> items() { return {this}; }
  Items<const Value> items() const { return {this}; }

  // An object's field. Null if there is none, or if this is no object.
  Value* Find(std::string_view field);

  // Such a field's text or number, if it has one.
  std::string_view TextOf(std::string_view field);
  std::optional<int64_t> LongOf(std::string_view field);

  bool is_null() const { return kind == Kind::kNull; }
  bool has_text() const { return kind == Kind::kString || kind == Kind::kText; }
  double real() const { return std::bit_cast<double>(integer); }

  Kind kind = Kind::kNull;
  uint32_t size = 1;  // With all that it holds.
  int64_t integer = 0;
  std::string_view name;
  std::string_view text;  // A number has it too, if it was written out.
  const Declaration* declared = nullptr;
};

// Holds one record's values, in memory that serves record after record. They point into the bytes
// that they were read from.
class Document {
 public:
  static constexpr int kMaxDepth = 32;

  void Clear() {
    values_.clear();
    depth_ = 0;
    if (!kept_.empty()) kept_.clear();
  }

  // The reference lasts until the next is added.
  [[gnu::always_inline]] Value& Add(Value::Kind kind, std::string_view name) {
    if (values_.size() == kMaxValues) [[unlikely]]
      FailTooMany();
    Value& value = values_.emplace_back();
    value.kind = kind;
    value.name = name;
    return value;
  }

  // Adds an array or an object, whose items `fill` adds.
  void Nest(Value::Kind kind, std::string_view name, const auto& fill) {
    if (++depth_ > kMaxDepth) FailTooDeep();
    const size_t at = values_.size();
    Add(kind, name);
    fill();
    values_[at].size = static_cast<uint32_t>(values_.size() - at);
    --depth_;
  }

  std::string_view Keep(std::string text) { return kept_.emplace_back(std::move(text)); }

  Value& root() { return values_.front(); }

 private:
  static constexpr size_t kMaxValues = 1'000'000;

  [[noreturn]] static void FailTooDeep();
  [[noreturn]] static void FailTooMany();

  std::vector<Value> values_;
  std::deque<std::string> kept_;
  int depth_ = 0;
};

bool IsUtf8(std::string_view bytes);

// Nothing if it is not base64 with its padding.
std::optional<std::string> DecodeBase64(std::string_view text);

// Times are ISO 8601, bytes are base64, and arrays and objects are JSON.
std::string ToText(const Value& value);

void AppendJson(const Value& value, std::string& json);
void AppendJsonString(std::string_view text, std::string& json);

}  // namespace headwater
