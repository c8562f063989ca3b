#include "iceberg/transform.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstring>
#include <limits>
#include <utility>

#include "base/error.h"
#include "base/units.h"
#include "iceberg/value.h"

namespace headwater::iceberg {
namespace {

// In the order of Transform.
constexpr std::array<std::string_view, 7> kNames = {"identity", "year",   "month",   "day",
                                                    "hour",     "bucket", "truncate"};

constexpr int64_t kMicrosPerHour = Duration(std::chrono::hours(1)).count();

template <typename T>
T FloorDivide(T number, T divisor) {
  return number / divisor - (number % divisor < 0 ? 1 : 0);
}

template <typename T>
T FloorModulo(T number, T divisor) {
  const T rest = number % divisor;
  return rest < 0 ? rest + divisor : rest;
}

// Both count from 1970. The calendar repeats every 400 years, which brings any date within the
// years that std::chrono can name.
int64_t MonthOfDay(int64_t day) {
  constexpr int64_t kDaysPerEra = 146'097;
  const std::chrono::year_month_day date(
      std::chrono::sys_days(std::chrono::days(FloorModulo(day, kDaysPerEra))));
  const int64_t year = FloorDivide(day, kDaysPerEra) * 400 + static_cast<int>(date.year()) - 1970;
  return year * 12 + static_cast<unsigned>(date.month()) - 1;
}

std::string_view FirstCodePoints(std::string_view text, int32_t count) {
  for (size_t at = 0; at < text.size(); ++at) {
    const bool starts_one = (text[at] & 0xc0) != 0x80;
    if (starts_one && count-- == 0) return text.substr(0, at);
  }
  return text;
}

template <typename T>
std::string_view ViewOf(const T& number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

}  // namespace

std::string_view NameOf(Transform transform) { return kNames[std::to_underlying(transform)]; }

std::optional<Transform> FindTransform(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) return std::nullopt;
  return static_cast<Transform>(found - kNames.begin());
}

bool HasWidth(Transform transform) {
  return transform == Transform::kBucket || transform == Transform::kTruncate;
}

bool Supports(Transform transform, const Type& source) {
  using enum TypeKind;
  const auto is = [&source](auto... kinds) { return ((source.kind == kinds) || ...); };
  switch (transform) {
    case Transform::kIdentity:
      // The spec allows floats and UUIDs. But readers disagree on NaN and on the two zeros, and
      // both Spark and PyIceberg miss rows when they filter on a UUID that is a partition value.
      return !is(kFloat, kDouble, kUuid, kList, kStruct);
    case Transform::kYear:
    case Transform::kMonth:
    case Transform::kDay:
      return is(kDate, kTimestamp, kTimestampTz);
    case Transform::kHour:
      return is(kTimestamp, kTimestampTz);
    case Transform::kBucket:
      return !is(kBoolean, kFloat, kDouble, kList, kStruct);
    case Transform::kTruncate:
      return is(kInt, kLong, kDecimal, kString, kBinary);
  }
  std::unreachable();
}

int SourceColumn(const PartitionField& field, const Schema& schema) {
  const auto found = std::ranges::find(schema.fields, field.source, &Field::id);
  Assert(found != schema.fields.end(), "a partition field's source is in the schema");
  return static_cast<int>(found - schema.fields.begin());
}

Type ResultType(const PartitionField& field, const Schema& schema) {
  if (field.transform == Transform::kIdentity || field.transform == Transform::kTruncate) {
    return schema.fields[SourceColumn(field, schema)].type;
  }
  // The spec says int for a day too, but Java and PyIceberg write a date, which is stored alike.
  return {.kind = field.transform == Transform::kDay ? TypeKind::kDate : TypeKind::kInt};
}

int32_t Murmur3(std::string_view bytes) {
  const auto scramble = [](uint32_t word) { return std::rotl(word * 0xcc9e2d51, 15) * 0x1b873593; };
  const auto length = static_cast<uint32_t>(bytes.size());
  uint32_t hash = 0;
  for (; bytes.size() >= 4; bytes.remove_prefix(4)) {
    hash = std::rotl(hash ^ scramble(FromBytes<uint32_t>(bytes)), 13) * 5 + 0xe6546b64;
  }
  uint32_t tail = 0;
  std::ranges::copy(bytes, reinterpret_cast<char*>(&tail));
  hash ^= scramble(tail) ^ length;
  hash = (hash ^ (hash >> 16)) * 0x85ebca6b;
  hash = (hash ^ (hash >> 13)) * 0xc2b2ae35;
  return static_cast<int32_t>(hash ^ (hash >> 16));
}

// A result that T cannot hold wraps around, as it does in Java, whose answers the others follow.
template <typename T>
std::string_view Transformer::Hold(T number) {
  std::memcpy(result_.data(), &number, sizeof number);
  return {result_.data(), sizeof number};
}

std::string_view Transformer::Apply(std::string_view cell) {
  switch (transform_) {
    case Transform::kIdentity:
      return cell;
    case Transform::kYear:
      return Hold<int32_t>(FloorDivide<int64_t>(MonthOfDay(Days(cell)), 12));
    case Transform::kMonth:
      return Hold<int32_t>(MonthOfDay(Days(cell)));
    case Transform::kDay:
      return Hold<int32_t>(Days(cell));
    case Transform::kHour:
      return Hold<int32_t>(FloorDivide(FromBytes<int64_t>(cell), kMicrosPerHour));
    case Transform::kBucket:
      return Hold<int32_t>((Hash(cell) & std::numeric_limits<int32_t>::max()) % width_);
    case Transform::kTruncate:
      return Truncate(cell);
  }
  std::unreachable();
}

int64_t Transformer::Days(std::string_view cell) const {
  if (source_ == TypeKind::kDate) return FromBytes<int32_t>(cell);
  return FloorDivide(FromBytes<int64_t>(cell), 24 * kMicrosPerHour);
}

int32_t Transformer::Hash(std::string_view cell) const {
  if (source_ == TypeKind::kInt || source_ == TypeKind::kDate) {
    const int64_t widened = FromBytes<int32_t>(cell);
    return Murmur3(ViewOf(widened));
  }
  if (source_ == TypeKind::kDecimal) {
    const int length = BytesToHold(FromBytes<Int128>(cell));
    std::array<char, sizeof(Int128)> big_endian{};
    std::ranges::reverse_copy(cell.substr(0, length), big_endian.begin());
    return Murmur3(std::string_view(big_endian.data(), length));
  }
  return Murmur3(cell);
}

std::string_view Transformer::Truncate(std::string_view cell) {
  const auto floor = [this](Int128 number) { return number - FloorModulo<Int128>(number, width_); };
  switch (source_) {
    case TypeKind::kInt:
      return Hold<int32_t>(floor(FromBytes<int32_t>(cell)));
    case TypeKind::kLong:
      return Hold<int64_t>(floor(FromBytes<int64_t>(cell)));
    case TypeKind::kDecimal:
      return Hold(floor(FromBytes<Int128>(cell)));
    case TypeKind::kString:
      return FirstCodePoints(cell, width_);
    default:
      return cell.substr(0, width_);
  }
}

}  // namespace headwater::iceberg
