#include "codec/debezium.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <span>
#include <utility>

namespace headwater::debezium {
namespace {

using Kind = Change::Kind;

constexpr std::string_view kUnavailable = "__debezium_unavailable_value";
constexpr std::string_view kUnavailableInBase64 = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==";
constexpr std::string_view kUnavailableUuid =
    "b68a35a7-17ad-35b3-af2a-ae46edb4545a";  // Of its MD5.
constexpr std::string_view kUnavailableHstore =
    R"({"__debezium_unavailable_value":"__debezium_unavailable_value"})";

constexpr int kBitsOfRow = 9;
constexpr int64_t kMaxFile = (int64_t{1} << (62 - kBitsInFile)) - 1;

// The fields that tell of a change's source.
struct Source {
  // A flattened row has them beside its own, as `__lsn` or `__source_lsn`.
  Source(const Value& fields, bool flattened) {
    for (const Value& field : fields.items()) {
      std::string_view name = field.name;
      if (flattened) {
        if (!name.starts_with("__") || name == "__ts_ms") continue;
        name.remove_prefix(name.starts_with("__source_") ? 9 : 2);
      }
      if (field.kind == Value::Kind::kLong) {
        SetNumber(name, field.integer);
      } else if (field.kind == Value::Kind::kString) {
        SetText(name, field.text);
      }
    }
  }

  void SetNumber(std::string_view name, int64_t number) {
    if (name == "ts_ms") millis = number;
    if (name == "lsn") lsn = number;
    if (name == "pos") offset = number;
    if (name == "row") row = number;
    if (name == "server_id") server_id = number;
  }

  void SetText(std::string_view name, std::string_view text) {
    if (name == "name") origin.server = text;
    if (name == "schema" || (name == "db" && origin.schema.empty())) origin.schema = text;
    if (name == "table") origin.table = text;
    if (name == "sequence") sequence = text;
    if (name == "file") file = text;
  }

  Origin origin;
  std::optional<int64_t> millis;
  std::optional<int64_t> lsn;
  std::string_view sequence;
  std::string_view file;
  int64_t offset = 0;
  int64_t row = 0;
  int64_t server_id = 0;
};

std::optional<int64_t> FirstNumberIn(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_of("0123456789"), text.size()));
  int64_t number = 0;
  if (std::from_chars(text.begin(), text.end(), number).ec != std::errc()) return std::nullopt;
  return number;
}

// Postgres sends transactions as they commit, so a change's own place may lie before that of one
// that was sent earlier. The `sequence` also has the place of the last commit, which cannot.
Place PlaceOf(const Source& source) {
  if (const auto file = FirstNumberIn(source.file.substr(source.file.rfind('.') + 1))) {
    if (*file > kMaxFile || source.offset <= 0) return {};
    const int64_t row = std::clamp<int64_t>(source.row, 0, (1 << kBitsOfRow) - 1);
    return {*file << kBitsInFile | std::min<int64_t>(source.offset, UINT32_MAX) << kBitsOfRow | row,
            source.server_id};
  }
  const size_t comma = std::min(source.sequence.find(','), source.sequence.size());
  const std::optional<int64_t> last_commit = FirstNumberIn(source.sequence.substr(0, comma));
  const std::optional<int64_t> lsn =
      source.lsn ? source.lsn : FirstNumberIn(source.sequence.substr(comma));
  return {.position = std::max(lsn, last_commit),
          .may_predate_snapshot = !source.sequence.empty() && !last_commit};
}

Kind KindOf(std::string_view op) {
  constexpr std::string_view kOps = "rcudtm";
  constexpr std::array kKinds = {Kind::kRead,   Kind::kInsert,   Kind::kUpdate,
                                 Kind::kDelete, Kind::kTruncate, Kind::kNothing};
  if (op.size() != 1 || !kOps.contains(op))
    FailRecord("its op is not one of Debezium's", "Use r, c, u, d or t.");
  return kKinds.at(kOps.find(op));
}

// A flattened row may have any one of these.
bool IsEnvelope(Value& message) {
  if (message.Find("__deleted") != nullptr || message.Find("__op") != nullptr) return false;
  const Value* const source = message.Find("source");
  const bool has_source = source != nullptr && source->kind == Value::Kind::kObject;
  const bool has_row = message.Find("after") != nullptr || message.Find("before") != nullptr;
  return (message.Find("op") != nullptr && (has_row || has_source)) || (has_row && has_source);
}

bool IsNotice(Value& message) {
  const std::string_view name =
      message.declared != nullptr ? std::string_view(message.declared->meaning) : "";
  return name.ends_with(".SchemaChangeValue") || name.ends_with(".TransactionMetadataValue") ||
         (message.Find("ddl") != nullptr && message.Find("tableChanges") != nullptr) ||
         (message.Find("status") != nullptr && message.Find("data_collections") != nullptr) ||
         (message.size == 2 && message.Find("ts_ms") != nullptr);
}

Kind KindOfFlattened(Value& row) {
  const Value* const deleted = row.Find("__deleted");
  if (deleted != nullptr && ToText(*deleted) == "true") return Kind::kDelete;
  if (const std::string_view op = row.TextOf("__op"); !op.empty()) return KindOf(op);
  return IsNotice(row) ? Kind::kNotice : Kind::kUpdate;
}

}  // namespace

Change ReadChange(Value& message) {
  if (message.kind != Value::Kind::kObject) FailRecord("it is not an object");
  const bool flattened = !IsEnvelope(message);
  Change change{flattened ? KindOfFlattened(message) : KindOf(message.TextOf("op")), &message};
  if (!flattened && change.kind != Kind::kNothing && change.kind != Kind::kTruncate) {
    const char* const name = change.kind == Kind::kDelete ? "before" : "after";
    change.row = message.Find(name);
    if (change.row != nullptr && change.row->is_null()) change.row = nullptr;
    // The message's key can stand in for an old row.
    if (change.row == nullptr ? change.kind != Kind::kDelete
                              : change.row->kind != Value::Kind::kObject)
      FailRecord(std::string("it has no row in `") + name + "`");
  }
  const Value* const fields = flattened ? &message : message.Find("source");
  if (fields == nullptr || fields->kind != Value::Kind::kObject) return change;
  const Source source(*fields, flattened);
  change.origin = source.origin;
  change.place = PlaceOf(source);
  if (const auto micros = source.millis > 0 ? TicksToMicros(*source.millis, 1000) : std::nullopt)
    change.committed_at = Timestamp(Duration(*micros));
  return change;
}

// An array has it as its one element, or as the codes of its characters.
bool IsUnavailable(const Value& value) {
  if (value.kind != Value::Kind::kArray && value.kind != Value::Kind::kObject)
    return value.text == kUnavailable || value.text == kUnavailableInBase64 ||
           value.text == kUnavailableHstore;
  const std::span items(&value + 1, value.size - 1);
  if (value.kind == Value::Kind::kObject) return items.size() == 1 && items[0].name == kUnavailable;
  if (items.size() == 1) return IsUnavailable(items[0]) || items[0].text == kUnavailableUuid;
  return std::ranges::equal(items, kUnavailable, [](const Value& item, char code) {
    return item.kind == Value::Kind::kDouble ? item.real() == code : item.integer == code;
  });
}

Value* JsonReader::Parse(std::string_view text) {
  is_unwrapped_ = false;
  if (!prefix_.empty() && text.starts_with(prefix_) && text.ends_with('}'))
    return ParsePayload(text.substr(prefix_.size(), text.size() - prefix_.size() - 1), declared_);
  return ParsePayload(text, nullptr);
}

Value* JsonReader::ParsePayload(std::string_view text, const Declaration* declared) {
  constexpr std::array<std::string_view, 3> kDeferred = {"before", "schema", "payload"};
  if (text == "null") return nullptr;
  Value* message = &parser_.Parse(text, document_, kDeferred);
  const Value* const payload =
      declared == nullptr && message->size <= 3 ? message->Find("payload") : nullptr;
  const Value* const schema = message->Find("schema");
  if (payload != nullptr && (schema != nullptr || message->size == 2) &&
      !std::exchange(is_unwrapped_, true)) {
    if (payload->is_null()) return nullptr;
    if (schema != nullptr && !schema->is_null()) {
      auto known = declarations_.find(schema->text);
      if (known == declarations_.end())
        known = declarations_.emplace(schema->text, Declaration::OfConnect(schema->text)).first;
      declared = &known->second;
      if (payload->text.end() + 1 == text.end()) {
        prefix_.assign(text.begin(), payload->text.begin());
        declared_ = declared;
      }
    }
    return ParsePayload(payload->text, declared);
  }

  const Value* const after = message->Find("after");
  const bool has_after =
      after != nullptr && !after->is_null() && message->TextOf("op") != "d" && IsEnvelope(*message);
  for (Value& field : message->items()) {
    if (field.kind != Value::Kind::kText) continue;
    if (!has_after) {
      message = &parser_.Parse(text, document_);
      break;
    }
    field.kind = Value::Kind::kNull;
  }
  if (declared != nullptr) declared->Apply(*message, document_);
  return message;
}

}  // namespace headwater::debezium
