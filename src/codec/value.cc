#include "codec/value.h"

#include <arrow/util/base64.h>
#include <simdjson.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <format>

#include "base/error.h"
#include "base/units.h"

namespace headwater {

using enum Value::Kind;

void FailRecord(const std::string& reason, const std::string& remedy) {
  throw Error(ErrorKind::kInput, reason, remedy);
}

Value* Value::Find(std::string_view field) {
  if (kind != kObject) return nullptr;
  for (Value& item : items()) {
    if (item.name == field) return &item;
  }
  return nullptr;
}

std::string_view Value::TextOf(std::string_view field) {
  const Value* const found = Find(field);
  return found != nullptr && found->has_text() ? found->text : "";
}

std::optional<int64_t> Value::LongOf(std::string_view field) {
  const Value* const found = Find(field);
  return found != nullptr && found->kind == kLong ? std::optional(found->integer) : std::nullopt;
}

void Document::FailTooDeep() {
  FailRecord(std::format("it is nested more than {} levels deep", kMaxDepth), "Flatten it.");
}

void Document::FailTooMany() {
  FailRecord(std::format("it has more than {} values", FormatCount(kMaxValues)), "Split it.");
}

bool IsUtf8(std::string_view bytes) { return simdjson::validate_utf8(bytes); }

std::optional<std::string> DecodeBase64(std::string_view text) {
  const std::string_view body = text.substr(0, text.find_last_not_of('=') + 1);
  const auto is_digit = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '+' || c == '/';
  };
  if (text.size() % 4 != 0 || text.size() - body.size() > 2 || !std::ranges::all_of(body, is_digit))
    return std::nullopt;
  return arrow::Result<std::string>(arrow::util::base64_decode(text)).ValueOr("");
}

std::string ToText(const Value& value) {
  const Timestamp moment{Duration(value.integer)};
  std::string text;
  switch (value.kind) {
    case kNull:
      return "null";
    case kBoolean:
      return value.integer != 0 ? "true" : "false";
    case kLong:
      return std::to_string(value.integer);
    case kDouble:
      return value.text.empty() ? std::format("{}", value.real()) : std::string(value.text);
    case kBytes:
      return arrow::util::base64_encode(value.text);
    case kDate:
      return std::format("{:%F}", std::chrono::sys_days(std::chrono::days(value.integer)));
    case kTime:
      return std::format("{:%T}", Duration(value.integer));
    case kTimestamp:
      return std::format("{:%FT%T}", moment);
    case kTimestampTz:
      return FormatTimestamp(moment);
    case kArray:
    case kObject:
      AppendJson(value, text);
      return text;
    default:
      return std::string(value.text);
  }
}

void AppendJson(const Value& value, std::string& json) {
  if (value.kind == kArray || value.kind == kObject) {
    json += value.kind == kArray ? '[' : '{';
    for (const Value& item : value.items()) {
      if (&item != &value + 1) json += ',';
      if (value.kind == kObject) {
        AppendJsonString(item.name, json);
        json += ':';
      }
      AppendJson(item, json);
    }
    json += value.kind == kArray ? ']' : '}';
  } else if (value.kind <= kDigits && (value.kind != kDouble || std::isfinite(value.real()))) {
    json += ToText(value);
  } else {
    AppendJsonString(ToText(value), json);
  }
}

void AppendJsonString(std::string_view text, std::string& json) {
  json += '"';
  for (const char c : text) {
    if (c == '\n') {
      json += "\\n";
    } else if (static_cast<unsigned char>(c) < ' ') {
      json += std::format("\\u{:04x}", static_cast<int>(c));
    } else {
      if (c == '"' || c == '\\') json += '\\';
      json += c;
    }
  }
  json += '"';
}

}  // namespace headwater
