#include "model/conversion.h"

#include <arrow/api.h>
#include <arrow/compute/cast.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <string>

#include "base/arrow_status.h"
#include "model/cell_text.h"
#include "model/columns.h"

namespace headwater {
namespace {

using Column = std::shared_ptr<arrow::Array>;

bool IsFloating(const Type& type) {
  return type.kind == TypeKind::kFloat || type.kind == TypeKind::kDouble;
}

// Types within which a value means the same.
enum class Family { kNumber, kMoment, kTime, kBytes, kOther };

Family FamilyOf(const Type& type) {
  using enum TypeKind;
  switch (type.kind) {
    case kInt:
    case kLong:
    case kFloat:
    case kDouble:
    case kDecimal:
    case kBoolean:
      return Family::kNumber;
    case kDate:
    case kTimestamp:
    case kTimestampTz:
      return Family::kMoment;
    case kTime:
      return Family::kTime;
    case kUuid:
    case kBinary:
      return Family::kBytes;
    default:
      return Family::kOther;
  }
}

}  // namespace

// Arrow's own cast from text wraps around on more than 38 digits.
std::optional<arrow::Decimal128> ParseDecimal(std::string_view text, const Type& type) {
  const size_t point = text.find('.');
  if (point != std::string_view::npos && text.find_first_of("eE") == std::string_view::npos) {
    while (text.size() > point + 1 + type.scale && text.ends_with('0')) text.remove_suffix(1);
  }
  arrow::Decimal128 value;
  int32_t precision = 0;
  int32_t scale = 0;
  if (!arrow::Decimal128::FromString(text, &value, &precision, &scale).ok() || scale > type.scale ||
      precision - scale > type.precision - type.scale) {
    return std::nullopt;
  }
  return value.IncreaseScaleBy(type.scale - scale);
}

std::optional<std::string> ParseUuid(std::string_view text) {
  if (text.size() != 36) return std::nullopt;
  std::string bytes;
  for (size_t at = 0; at < text.size(); at += 2) {
    if (at == 8 || at == 13 || at == 18 || at == 23) {
      if (text[at] != '-') return std::nullopt;
      ++at;
    }
    uint8_t byte = 0;
    const char* const digits = text.data() + at;
    if (std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) return std::nullopt;
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

namespace {

// `parse` takes the text of a cell, and returns an optional value for the builder.
template <typename Builder>
Column ConvertThroughText(const arrow::Array& column, const Type& to, const auto& parse) {
  Builder builder(ToArrow(to), arrow::default_memory_pool());
  Ok(builder.Reserve(column.length()));
  std::string text;
  for (int64_t row = 0; row < column.length(); ++row) {
    if (column.IsNull(row)) {
      Ok(builder.AppendNull());
      continue;
    }
    text.clear();
    AppendCellText(column, row, text);
    const auto value = parse(text);
    if (!value) return nullptr;
    Ok(builder.Append(*value));
  }
  return Ok(builder.Finish());
}

Column Cast(const Column& column, const Type& to) {
  if (to.kind == TypeKind::kString) {
    return ConvertThroughText<arrow::StringBuilder>(
        *column, to, [](std::string_view text) { return std::optional(text); });
  }
  if (to.kind == TypeKind::kDecimal) {
    return ConvertThroughText<arrow::Decimal128Builder>(
        *column, to, [&](std::string_view text) { return ParseDecimal(text, to); });
  }
  if (to.kind == TypeKind::kUuid && column->type_id() == arrow::Type::STRING) {
    return ConvertThroughText<arrow::FixedSizeBinaryBuilder>(*column, to, ParseUuid);
  }
  UseArrowCompute();
  auto options = arrow::compute::CastOptions::Safe();
  options.allow_float_truncate = IsFloating(to);
  auto cast = arrow::compute::Cast(*column, ToArrow(to), options);
  return cast.status().IsInvalid() ? nullptr : Ok(std::move(cast));
}

// Whether a finite value became infinite.
bool Overflowed(const arrow::Array& column, const Column& converted) {
  const auto doubles =
      std::static_pointer_cast<arrow::DoubleArray>(Cast(converted, {.kind = TypeKind::kDouble}));
  for (int64_t row = 0; row < column.length(); ++row) {
    if (doubles->IsNull(row) || !std::isinf(doubles->Value(row))) continue;
    std::string text;
    AppendCellText(column, row, text);
    if (text.find_first_of("0123456789") != std::string::npos) return true;
  }
  return false;
}

Column ConvertList(const Column& column, const Type& from, const Type& to) {
  // A copy, since a slice would bring the elements of rows outside it.
  const auto list = std::static_pointer_cast<arrow::ListArray>(Ok(arrow::Concatenate({column})));
  const Column elements = Convert(list->values(), from.element(), to.element(), /*is_key=*/false);
  if (!elements) return nullptr;
  return std::make_shared<arrow::ListArray>(ToArrow(to), list->length(), list->value_offsets(),
                                            elements, list->null_bitmap(), list->null_count());
}

// Fields go by name. One that `to` lacks fits only if it has no value.
Column ConvertStruct(const Column& column, const Type& from, const Type& to) {
  const auto whole = std::static_pointer_cast<arrow::StructArray>(Ok(arrow::Concatenate({column})));
  arrow::ArrayVector fields(to.children.size());
  for (int at = 0; at < whole->num_fields(); ++at) {
    const Column cells = Ok(whole->GetFlattenedField(at));
    if (cells->null_count() == cells->length()) continue;
    const auto wanted = std::ranges::find(to.children, from.children[at].name, &Field::name);
    if (wanted == to.children.end()) return nullptr;
    Column& converted = fields[wanted - to.children.begin()];
    converted = Convert(cells, from.children[at].type, wanted->type, /*is_key=*/false);
    if (!converted) return nullptr;
  }
  for (size_t at = 0; at < fields.size(); ++at) {
    if (!fields[at])
      fields[at] = Ok(arrow::MakeArrayOfNull(ToArrow(to.children[at].type), whole->length()));
  }
  return std::make_shared<arrow::StructArray>(ToArrow(to), whole->length(), fields,
                                              whole->null_bitmap(), whole->null_count());
}

}  // namespace

bool CanConvert(const Type& from, const Type& to, bool is_key) {
  if (from == to) return true;
  if (from.kind == TypeKind::kStruct || to.kind == TypeKind::kStruct) {
    return from.kind == to.kind && !is_key &&
           std::ranges::all_of(from.children, [&](const Field& field) {
             const auto wanted = std::ranges::find(to.children, field.name, &Field::name);
             return wanted == to.children.end() || CanConvert(field.type, wanted->type, is_key);
           });
  }
  if (from.kind == TypeKind::kList || to.kind == TypeKind::kList) {
    return from.kind == to.kind && !is_key && CanConvert(from.element(), to.element(), is_key);
  }
  if (is_key && IsFloating(to)) return false;
  if (to.kind == TypeKind::kString) return true;
  if (from.kind != TypeKind::kString && FamilyOf(from) != FamilyOf(to)) return false;
  if (to.kind == TypeKind::kDecimal) return from.kind != TypeKind::kBoolean;
  UseArrowCompute();
  return arrow::compute::CanCast(*ToArrow(from), *ToArrow(to));
}

Column Convert(const Column& column, const Type& from, const Type& to, bool is_key) {
  if (from == to) return column;
  if (from.kind == TypeKind::kList) return ConvertList(column, from, to);
  if (from.kind == TypeKind::kStruct) return ConvertStruct(column, from, to);
  Column converted = Cast(column, to);
  if (!converted) return nullptr;
  if (IsFloating(to)) return Overflowed(*column, converted) ? nullptr : converted;

  // Text and decimals hold a value exactly or not at all. Arrow's casts may drop a part silently,
  // such as the time of a timestamp, which the way back shows.
  if (to.kind == TypeKind::kString || to.kind == TypeKind::kDecimal) return converted;
  if (from.kind == TypeKind::kString && (!is_key || to.kind == TypeKind::kBinary)) return converted;
  const Column back = Cast(converted, from);
  return back && back->Equals(column) ? converted : nullptr;
}

Column ConvertExactly(const Column& column, const Type& from, const Type& to) {
  const Column converted = Convert(column, from, to, /*is_key=*/false);
  const Column back = converted ? Convert(converted, to, from, /*is_key=*/false) : nullptr;
  return back && back->Equals(column, arrow::EqualOptions::Defaults().nans_equal(true)) ? converted
                                                                                        : nullptr;
}

}  // namespace headwater
