#include "codec/message_decoder.h"

#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <format>
#include <ranges>
#include <utility>

#include "codec/message_parser.h"
#include "codec/record_file.h"

namespace headwater {
namespace {

using debezium::Change;
using Role = ChangeNote::Role;

// A batch is as large as its rows times its columns, however few cells the messages have.
constexpr int64_t kMaxCells = 2'000'000;

// From a name such as "server.schema.table".
debezium::Origin OriginOf(std::string_view name) {
  debezium::Origin origin;
  for (std::string_view* part : {&origin.table, &origin.schema}) {
    const size_t dot = name.rfind('.');
    *part = name.substr(dot + 1);
    name = name.substr(0, dot == std::string_view::npos ? 0 : dot);
  }
  origin.server = name;
  return origin;
}

class Decoder {
 public:
  Decoder(const Schema& known, const DecodeRules& rules)
      : rules_(rules),
        parser_(rules.format, rules.registry, known),
        builder_(known, rules.columns) {
    const auto column = [this](const std::string& name) {
      return name.empty() ? nullptr : &builder_.Column(name);
    };
    for (const std::string& name : rules.key) key_.push_back(column(name));
    order_ = column(rules.order_by);
    time_ = column(rules.event_time);
    shard_ = column(rules.shard_column);
    if (rules.format.format == MessageFormat::kDebeziumJson && rules.table &&
        !rules.table->name_varies()) {
      const std::string name = rules.table->Fill("").name;
      if (std::ranges::all_of(name,
                              [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }))
        own_table_ = std::format("{}{}\"", kTableField, name);
    }
  }

  // It takes no message from `until` on.
  Decoded Run(std::span<const Portion> portions, MessageIndex at, MessageIndex until) {
    parser_.Survey(portions.subspan(at.portion));
    for (const Portion& portion : portions.subspan(at.portion)) {
      for (const Message& message : portion.messages) bytes_ += SizeOf(message);
    }
    while (at.portion < portions.size() &&
           Take(portions[at.portion], at.message,
                at.portion == until.portion ? until.message : SIZE_MAX))
      at = {at.portion + 1, 0};
    out_.end = at;
    out_.schema = std::move(builder_).Finish(rules_.patches, out_.changes);
    return std::move(out_);
  }

  // It has failed with some of a message's records taken.
  bool is_inside_message() const { return holder_ != nullptr; }

 private:
  static constexpr std::string_view kTableField = R"("table":")";

  // Says whether it came to the end.
  bool Take(const Portion& portion, size_t& next, size_t until = SIZE_MAX) {
    lane_.reset();
    for (; next < portion.messages.size(); ++next) {
      if (next == until || (builder_.cells() > kMaxCells && !is_inside_message())) return false;
      const Message& message = portion.messages[next];
      portion_ = &portion;
      message_ = &message;
      MakeRoom();
      try {
        if (!HoldsAFile()) {
          TakeMessage();
        } else if (!TakeFile()) {
          return false;
        }
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::kInput) throw;
        portion_ = &portion;
        message_ = &message;
        if (!Refuse(error, {.place = Place(),
                            .key = std::optional<std::string>((*portion.store)[message.key]),
                            .bytes = BytesOfMessage()}))
          return false;
      }
    }
    return !portion.fault || Refuse(*portion.fault, {.place = portion.origin});
  }

  static int64_t SizeOf(const Message& message) { return 2 + message.value.size; }

  // Once the first messages have shown how many bytes each column takes.
  void MakeRoom() {
    constexpr int64_t kSample = 128;
    constexpr double kMargin = 1.1;
    if (++taken_ <= kSample) sampled_bytes_ += SizeOf(*message_);
    if (taken_ != kSample + 1 || bytes_ < sampled_bytes_ || portion_->store->rows) return;
    const double fitting =
        static_cast<double>(kMaxCells) / static_cast<double>(builder_.cells() + 1);
    builder_.Expect(std::min(
        kMargin * static_cast<double>(bytes_) / static_cast<double>(sampled_bytes_) - 1, fitting));
  }

  std::string Place() const {
    if (portion_->partition < 0) {
      return message_->line > 0
                 ? std::format("{}, line {}", portion_->origin, message_->line)
                 : std::format("{}, record {}", portion_->origin, message_->offset + 1);
    }
    if (!is_inside_message())
      return std::format("{}, offset {}", portion_->Name(), message_->offset);
    return std::format("{}, offset {}, record {}", portion_->Name(), holder_->offset,
                       message_->offset + 1);
  }

  bool HoldsAFile() const {
    if (portion_->partition < 0 || is_inside_message() || message_->value.size < 0) return false;
    return rules_.format.format == MessageFormat::kParquet ||
           (rules_.format.is_avro() && (*portion_->store)[message_->value]->starts_with("Obj"));
  }

  // For a message that is a whole file of Parquet or Avro.
  bool TakeFile() {
    const auto input = std::make_shared<arrow::io::BufferReader>(
        std::make_shared<arrow::Buffer>(*(*portion_->store)[message_->value]));
    const NextMessages next =
        rules_.format.is_avro() ? SplitStream(input, "", rules_.format) : SplitParquet(input);
    // The parser knows a store by its address.
    const std::shared_ptr<const Messages> records = files_.emplace_back(next(kMaxRecordBytes));
    if (!records) return true;
    if (next(kMaxRecordBytes)) throw OversizedRecord();
    holder_ = message_;
    size_t at = 0;
    if (!Take({.origin = portion_->origin,
               .partition = portion_->partition,
               .store = records,
               .messages = records->list},
              at))
      return false;
    holder_ = nullptr;
    return true;
  }

  bool Refuse(const Error& error, Reject reject) {
    if (rules_.stops) {
      out_.failure =
          Error(error.kind(), std::format("{}: {}", reject.place, error.what()),
                std::format("{}{}To set it aside and go on, give the table `on_error: reject`.",
                            error.remedy(), error.remedy().empty() ? "" : "\n"));
      return false;
    }
    reject.reason =
        error.remedy().empty() ? error.what() : std::format("{}. {}", error.what(), error.remedy());
    out_.rejects.push_back(std::move(reject));
    return true;
  }

  std::optional<std::string> BytesOfMessage() {
    if (!portion_->store->rows)
      return std::optional<std::string>((*portion_->store)[message_->value]);
    try {
      return ToText(*parser_.Record(*portion_, *message_));
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  // Where a topic has many tables, most messages need not be parsed.
  bool IsOfAnotherTable() const {
    const std::string_view text =
        own_table_.empty() ? "" : (*portion_->store)[message_->value].value_or("");
    const auto has = [&](std::string_view part) {
      return memmem(text.data(), text.size(), part.data(), part.size()) != nullptr;
    };
    return text.ends_with('}') && has(kTableField) && !has(own_table_);
  }

  void TakeMessage() {
    if (IsOfAnotherTable()) return;
    Value* const record = parser_.Record(*portion_, *message_);
    out_.is_declared |= record != nullptr && record->declared != nullptr;
    if (record == nullptr) {
      if (!key_.empty() && (message_->value.size < 0 || rules_.format.is_debezium()))
        TakeTombstone();
    } else if (!rules_.format.is_debezium()) {
      TakeRecord(*record);
    } else if (portion_->store->rows) {
      Add(Op::kUpsert, {.kind = Change::Kind::kRead, .row = record, .place = {0}}, Role::kExport);
    } else {
      TakeChange(debezium::ReadChange(*record));
    }
  }

  // What `changes` prints can be taken by another table.
  void TakeRecord(Value& record) {
    const std::string_view op = key_.empty() ? "" : record.TextOf(kOpColumn);
    if (op == "update_before") return;
    if (!std::ranges::contains(std::array<std::string_view, 6>{"", "insert", "update", "upsert",
                                                               "update_after", "delete"},
                               op))
      FailRecord("its _op is not known", "Use insert, update, upsert or delete.");
    Add(op == "delete" ? Op::kDelete : Op::kUpsert, {.row = &record});
  }

  bool IsWanted(const debezium::Origin& origin) const {
    return !rules_.table ||
           rules_.table->Matches({std::string(origin.schema), std::string(origin.table)});
  }

  void TakeChange(Change change) {
    using enum Change::Kind;
    if (change.kind == kNothing || (change.kind == kNotice && (!key_.empty() || rules_.table)))
      return;
    if (change.origin.table.empty() && (rules_.table || shard_ != nullptr)) {
      if (portion_->partition >= 0) change.origin = OriginOf(portion_->origin);
      if (change.origin.schema.empty())
        FailRecord("it does not say which table it is of",
                   "Have Debezium send `source`, or remove `table`.");
    }
    if (!IsWanted(change.origin)) return;
    if (change.kind == kDelete && change.row == nullptr) {
      change.row = parser_.Key(*portion_, *message_);
      if (change.row == nullptr) FailRecord("it is a delete with no row in `before`, and no key");
    }
    if (change.kind == kTruncate) change.row = nullptr;
    const Op op = key_.empty()               ? Op::kUpsert
                  : change.kind == kDelete   ? Op::kDelete
                  : change.kind == kTruncate ? Op::kTruncate
                                             : Op::kUpsert;
    // Only Postgres leaves values out, and it has no server id.
    Value* const new_key = op == Op::kDelete && change.place.server_id == 0
                               ? parser_.Header(*portion_, *message_, "__debezium.newkey")
                               : nullptr;
    if (new_key != nullptr && new_key->declared == nullptr && change.row->declared != nullptr) {
      key_document_.Clear();
      change.row->declared->Apply(*new_key, key_document_);
    }
    Add(op, change, change.kind == kRead ? Role::kSnapshot : Role::kChange);
    if (new_key == nullptr) return;
    change.row = new_key;
    Add(Op::kRekey, change);
  }

  void TakeTombstone() {
    Value* const key = parser_.Key(*portion_, *message_);
    if (key == nullptr) return;
    Change change{.row = key};
    if (rules_.table || shard_ != nullptr) {
      std::string_view name = key->TextOf("__dbz__physicalTableIdentifier");
      if (name.empty() && key->declared != nullptr && key->declared->meaning.ends_with(".Key"))
        name =
            std::string_view(key->declared->meaning).substr(0, key->declared->meaning.size() - 4);
      change.origin = OriginOf(name.empty() ? portion_->origin : name);
      if (change.origin.schema.empty() || !IsWanted(change.origin)) return;
    }
    Add(Op::kDelete, change, Role::kTombstone);
  }

  void SetRow(Value& row) {
    const bool is_debezium = rules_.format.is_debezium();
    for (const Value& field : row.items()) {
      if (is_debezium && debezium::IsUnavailable(field)) {
        builder_.SetUnavailable(field);
      } else {
        builder_.Set(field);
      }
    }
  }

  void SetKey(Value& row) {
    if (row.kind != Value::Kind::kObject) {
      if (key_.size() == 1) builder_.Set(*key_.front(), row);
      return;
    }
    for (GrowingColumn* column : key_) {
      if (const Value* const value = row.Find(column->name())) builder_.Set(*column, *value);
    }
    // Where Postgres logs only a deleted row's key, Debezium makes the rest zero.
    const Value* const order = order_ != nullptr ? row.Find(order_->name()) : nullptr;
    if (order != nullptr &&
        (!rules_.format.is_debezium() ||
         (order->has_text() ? !order->text.starts_with("1970-01-01") : order->integer != 0)))
      builder_.Set(*order_, *order);
  }

  void Require(const GrowingColumn& column, std::string_view role) const {
    if (builder_.IsSet(column)) return;
    FailRecord(
        std::format("\"{}\" is {}, and it is missing or null", column.name(), role),
        "Give it a value in every record. Names must match exactly, in case and spaces too.");
  }

  void RequireType(const GrowingColumn& column, std::string_view role,
                   std::initializer_list<TypeKind> kinds) const {
    Require(column, role);
    if (!column.type() || std::ranges::contains(kinds, column.type()->kind)) return;
    FailRecord(
        std::format("\"{}\" is {}, and its value is of a type that cannot be", column.name(), role),
        "Give its type under `columns`. A time that is a number needs a `time_unit`.");
  }

  void Check(Op op, const Change& change, Role role) const {
    using enum TypeKind;
    if (op == Op::kTruncate) return;
    for (const GrowingColumn* column : key_)
      RequireType(*column, "part of the key",
                  {kLong, kString, kInt, kUuid, kDecimal, kBinary, kDate, kTime, kTimestamp,
                   kTimestampTz, kBoolean});
    if (shard_ != nullptr && role == Role::kExport) Require(*shard_, "part of the key");
    if (op != Op::kUpsert || change.kind == Change::Kind::kDelete ||
        change.kind == Change::Kind::kTruncate)
      return;
    if (order_ != nullptr)
      RequireType(*order_, "the order_by column", {kLong, kTimestampTz, kTimestamp, kInt, kDate});
    if (time_ != nullptr) RequireType(*time_, "the event time", {kTimestampTz, kTimestamp, kDate});
  }

  void Add(Op op, const Change& change, Role role = Role::kChange) {
    builder_.AddRow([&] {
      if (change.row != nullptr) op == Op::kUpsert ? SetRow(*change.row) : SetKey(*change.row);
      if (shard_ != nullptr && role != Role::kExport) {
        const auto& [server, schema, table] = change.origin;
        const std::string name =
            std::format("{}{}{}.{}", server, server.empty() ? "" : "/", schema, table);
        builder_.Set(*shard_, {.kind = Value::Kind::kString, .text = name});
      }
      if (key_.empty() && rules_.format.is_debezium()) {
        constexpr std::array kNames = {"",       "read",     "insert", "update",
                                       "delete", "truncate", "notice"};
        builder_.Set({.kind = Value::Kind::kString,
                      .name = kOpColumn,
                      .text = kNames.at(std::to_underlying(change.kind))});
      }
      Check(op, change, role);
    });
    out_.changes.ops.push_back(op);
    ChangeNote& note = out_.notes.emplace_back(
        ChangeNote{.lane = LaneOf(change.origin.server), .role = role, .place = change.place});
    const int64_t row = builder_.rows() - 1;
    if (time_ == nullptr) {
      if (role == Role::kChange) note.time = change.committed_at;
    } else if (time_->StateAt(row) == GrowingColumn::State::kValue) {
      note.time = ToEventTime(time_->NumberAt(row), time_->type()->kind == TypeKind::kDate);
    }
    if (const auto key = (*portion_->store)[message_->key]; key && rules_.format.is_debezium())
      note.message_key = XXH3_64bits(key->data(), key->size());
  }

  uint32_t LaneOf(std::string_view server) {
    if (lane_ && out_.lanes[*lane_].server == server) return *lane_;
    const auto [known, is_new] = lanes_.try_emplace(
        {portion_->partition < 0 ? "" : portion_->Name(), std::string(server)}, lanes_.size());
    if (is_new) out_.lanes.push_back(known->first);
    return *(lane_ = known->second);
  }

  const DecodeRules& rules_;
  MessageParser parser_;
  RowBuilder builder_;
  Document key_document_;
  std::vector<GrowingColumn*> key_;
  GrowingColumn* order_;
  GrowingColumn* time_;
  GrowingColumn* shard_;
  std::string own_table_;
  std::map<Lane, uint32_t> lanes_;
  Decoded out_;
  int64_t bytes_ = 0;  // Of all the messages.
  int64_t taken_ = 0;
  int64_t sampled_bytes_ = 0;

  const Portion* portion_ = nullptr;
  const Message* message_ = nullptr;
  const Message* holder_ = nullptr;  // That holds the file which `message_` is of.
  std::vector<std::shared_ptr<const Messages>> files_;
  std::optional<uint32_t> lane_;
};

}  // namespace

Decoded Decode(std::span<const Portion> portions, MessageIndex begin, const Schema& known,
               const DecodeRules& rules) {
  Decoder decoder(known, rules);
  Decoded decoded = decoder.Run(portions, begin, {portions.size()});
  if (!decoder.is_inside_message()) return decoded;
  Decoded before = Decoder(known, rules).Run(portions, begin, decoded.end);
  before.failure = decoded.failure;
  return before;
}

Timestamp ToEventTime(int64_t cell, bool is_date) {
  constexpr int64_t kMaxDays = 100'000'000;  // More would overflow.
  return Timestamp(is_date ? std::chrono::days(std::clamp(cell, -kMaxDays, kMaxDays))
                           : Duration(cell));
}

std::vector<std::optional<Timestamp>> EventTimesOf(const arrow::Array& column) {
  const arrow::ArrayData& cells = *column.data();
  const bool is_date = column.type_id() == arrow::Type::DATE32;
  std::vector<std::optional<Timestamp>> times(column.length());
  for (int64_t row = 0; row < column.length(); ++row) {
    if (column.IsNull(row)) continue;
    times[row] = ToEventTime(
        is_date ? cells.GetValues<int32_t>(1)[row] : cells.GetValues<int64_t>(1)[row], is_date);
  }
  return times;
}

}  // namespace headwater
