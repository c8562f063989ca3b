#include "codec/declaration.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "base/units.h"

namespace headwater {
namespace {

using Kind = Value::Kind;

constexpr int64_t kMicrosPerSecond = 1'000'000;
constexpr int64_t kMaxMicros = 9'200'000'000'000'000'000;
constexpr int64_t kMaxDays = 2'145'042'905;  // The last that Postgres has.

// Far beyond what a database stores. Writing digits takes time by their square.
constexpr int64_t kMaxDecimalBytes = 64 * kKiB;

[[noreturn]] void FailValue(const Value& value, std::string_view problem) {
  FailRecord(std::format("the value of \"{}\" {}", value.name, problem));
}

// JSON has bytes as base64.
std::string_view BytesOf(const Value& value, Document& document) {
  if (value.kind == Kind::kBytes) return value.text;
  std::optional<std::string> bytes =
      value.kind == Kind::kString ? DecodeBase64(value.text) : std::nullopt;
  if (!bytes) FailValue(value, "is declared as bytes, and is not base64");
  return document.Keep(*std::move(bytes));
}

void SetDigits(std::string digits, Value& value, Document& document) {
  value.kind = Kind::kDigits;
  value.text = document.Keep(std::move(digits));
}

void ReadTicks(const Declaration& declared, Value& value) {
  const TypeKind type = declared.type.kind;
  if (value.kind != Kind::kLong) return;
  const std::optional<int64_t> time =
      type != TypeKind::kDate ? TicksToMicros(value.integer, declared.unit)
      : value.integer >= -kMaxDays / 2 && value.integer <= kMaxDays ? std::optional(value.integer)
                                                                    : std::nullopt;
  value.text = {};
  value.integer = time.value_or(0);
  // Postgres has 24:00, and Iceberg does not.
  if (!time || (type == TypeKind::kTime && Duration(*time) == std::chrono::days(1))) {
    value.kind = Kind::kNull;
  } else if (type != TypeKind::kLong) {
    value.kind = type == TypeKind::kDate        ? Kind::kDate
                 : type == TypeKind::kTime      ? Kind::kTime
                 : type == TypeKind::kTimestamp ? Kind::kTimestamp
                                                : Kind::kTimestampTz;
  }
}

void Interpret(const Declaration& declared, Value& value, Document& document) {
  using enum Declaration::Reading;
  switch (declared.reading) {
    case kAsItIs:
      return;
    case kBytes:
      value.text = BytesOf(value, document);
      value.kind = Kind::kBytes;
      return;
    case kUnscaled:
      // Under decimal.format=NUMERIC it is a number already.
      if (value.kind == Kind::kString || value.kind == Kind::kBytes)
        SetDigits(DecimalText(BytesOf(value, document), declared.unit), value, document);
      return;
    case kScaleAndValue: {
      const Value* const unscaled = value.Find("value");
      const std::optional<int64_t> scale = value.LongOf("scale");
      if (unscaled == nullptr || !scale) FailValue(value, "lacks its scale or its digits");
      return SetDigits(DecimalText(BytesOf(*unscaled, document), *scale), value, document);
    }
    case kTicks:
      return ReadTicks(declared, value);
    case kIsoText:
      if (value.text.ends_with("infinity") ||
          (value.text.starts_with('+') && !ParseTimestamp(value.text)))
        value.kind = Kind::kNull;
      if (declared.type.kind != TypeKind::kTimestampTz && value.text.ends_with('Z'))
        value.text.remove_suffix(1);
      return;
    case kBits: {
      std::string big_endian(1, '\0');
      std::ranges::reverse_copy(BytesOf(value, document), std::back_inserter(big_endian));
      return SetDigits(DecimalText(big_endian, 0), value, document);
    }
  }
}

}  // namespace

std::optional<int64_t> TicksToMicros(int64_t ticks, int64_t per_second) {
  if (per_second > kMicrosPerSecond) {
    const int64_t per_micro = per_second / kMicrosPerSecond;
    return ticks / per_micro - (ticks % per_micro < 0 ? 1 : 0);
  }
  const int64_t factor = kMicrosPerSecond / per_second;
  if (ticks > kMaxMicros / factor || ticks < -kMaxMicros / factor) return std::nullopt;
  return ticks * factor;
}

std::string DecimalText(std::string_view unscaled, int64_t scale) {
  constexpr uint64_t kLimb = 1'000'000'000;
  if (std::ssize(unscaled) > kMaxDecimalBytes || scale > kMaxDecimalBytes ||
      scale < -kMaxDecimalBytes)
    FailRecord("a decimal has too many digits");
  const bool negative = !unscaled.empty() && static_cast<int8_t>(unscaled[0]) < 0;
  std::vector<uint64_t> limbs = {0};  // The least first.
  const auto multiply_and_add = [&](uint64_t factor, uint64_t carry) {
    for (uint64_t& limb : limbs) {
      carry += limb * factor;
      limb = carry % kLimb;
      carry /= kLimb;
    }
    if (carry > 0) limbs.push_back(carry);
  };
  for (const char byte : unscaled)
    multiply_and_add(256, static_cast<uint8_t>(negative ? ~byte : byte));
  if (negative) multiply_and_add(1, 1);

  std::string digits = std::to_string(limbs.back());
  for (const uint64_t limb : limbs | std::views::reverse | std::views::drop(1))
    digits += std::to_string(kLimb + limb).substr(1);
  if (scale < 0 && digits != "0") digits.append(-scale, '0');
  if (scale > 0) {
    digits.insert(0, std::max<int64_t>(scale + 1 - std::ssize(digits), 0), '0');
    digits.insert(digits.size() - scale, ".");
  }
  return negative ? "-" + digits : digits;
}

Declaration Declaration::OfType(const Type& type) {
  Declaration declaration{.type = type};
  for (const Field& field : type.children)
    declaration.children.emplace_back(OfType(field.type)).name = field.name;
  return declaration;
}

const Declaration* Declaration::Find(std::string_view field) const {
  const auto found = std::ranges::find(children, field, &Declaration::name);
  return found == children.end() ? nullptr : &*found;
}

void Declaration::Apply(Value& value, Document& document) const {
  value.declared = this;
  if (value.is_null()) return;
  if (type.kind == TypeKind::kList && value.kind == Kind::kArray) {
    for (Value& item : value.items()) children.front().Apply(item, document);
  } else if (type.kind == TypeKind::kStruct && value.kind == Kind::kObject) {
    size_t next = 0;
    for (Value& item : value.items()) {
      const Declaration* const field = next < children.size() && children[next].name == item.name
                                           ? &children[next]
                                           : Find(item.name);
      if (field == nullptr) continue;
      next = field - children.data() + 1;
      field->Apply(item, document);
    }
  } else {
    Interpret(*this, value, document);
  }
}

}  // namespace headwater
