#include <algorithm>
#include <format>
#include <utility>

#include "codec/csv_values.h"
#include "iceberg/partition.h"
#include "pipeline/config_parts.h"
#include "source/files/glob.h"
#include "source/kafka/topic_patterns.h"
#include "store/stores.h"

namespace headwater {
namespace {

constexpr int kMaxColumns = 9'990;  // With our own, what a table may have.
constexpr Duration kIdleAfter = std::chrono::minutes(1);

// A table's keys, and behind them its source's.
struct Keys {
  std::optional<Setting> Find(std::string_view key) const {
    const auto own = table.Find(key);
    return own ? own : source.Find(key);
  }

  const Setting& table;
  const Setting& source;
};

Timestamp ReadTime(const Setting& setting, const char* remedy) {
  bool has_zone = false;
  const std::optional<Timestamp> time = ParseTimestamp(setting.Text(), &has_zone);
  if (!time || !has_zone || *time <= Timestamp())
    setting.Refuse("it is not a time with its zone", remedy);
  return *time;
}

std::string ReadPath(const Setting& setting, const std::filesystem::path& base) {
  std::string path = setting.Text();
  if (path == files::kStdin) return path;
  if (path.starts_with("file:///")) path.erase(0, std::string_view("file://").size());
  if (IsOnS3(path) ? path.find_first_of("*?[@:", 5) < path.find('/', 6) ||
                         path.find('/', 6) == std::string::npos
                   : path.contains("://"))
    setting.Refuse("it must be a path, or s3://bucket/ and a path",
                   "Such as drops/*.jsonl, or - for stdin.");
  if (path.starts_with('~')) setting.Refuse("~ is not expanded", "Write ${HOME} instead.");
  // A file is known by its path, so every way to the config must give the same.
  if (!IsOnS3(path))
    path =
        (files::Glob::Escape(LocalLocation(base).substr(std::string_view("file://").size()) + "/") /
         std::filesystem::path(path))
            .lexically_normal();
  if (path.ends_with('/')) path += "**";
  Parse(setting, "a path", [&](const std::string&) { return files::Glob(path); });
  return path;
}

FormatOptions ReadFormat(const Keys& keys, const SourceConfig& source, const std::string& pattern) {
  using enum MessageFormat;
  const Setting name =
      keys.Find("format") ? *keys.Find("format") : keys.table.Require("format", "json");
  FormatOptions format{ReadChoice<MessageFormat>(name, {{"json", kJson},
                                                        {"csv", kCsv},
                                                        {"parquet", kParquet},
                                                        {"avro", kAvro},
                                                        {"yson", kYson},
                                                        {"debezium-json", kDebeziumJson},
                                                        {"debezium-avro", kDebeziumAvro},
                                                        {"raw", kRaw}})};
  if (format.format == kParquet && pattern == files::kStdin)
    name.Refuse("Parquet is read from its end, so not from stdin", "Save it to a file.");
  if (format.format != kCsv) {
    Forbid(keys.table, {"delimiter", "header"}, "the format is not csv", "Remove it.");
    return format;
  }
  if (source.files && pattern.contains(".tsv")) format.delimiter = '\t';
  if (const auto delimiter = keys.Find("delimiter")) {
    const std::optional<char> parsed = ParseCsvDelimiter(delimiter->Text());
    if (!parsed)
      delimiter->Refuse("it must be one ASCII character, and no quote or line break",
                        "Such as ';' or '\\t'.");
    format.delimiter = *parsed;
  }
  if (const auto header = keys.Find("header")) format.header = ReadNames(*header);
  return format;
}

void ReadTopics(const Keys& keys, const std::filesystem::path& base, MessagesConfig& messages) {
  Forbid(keys.table, {"path"}, "the source is Kafka", "Name a `topic`.");
  Subscription& subscription = messages.subscription;
  const Setting topic = keys.table.Require("topic", "orders");
  subscription.patterns = topic.is_list() ? ReadNames(topic) : std::vector{topic.Text()};
  try {
    if (subscription.patterns.empty())
      throw Error(ErrorKind::kConfig, "the list is empty", "Name a topic.");
    std::ignore = kafka::TopicPatterns(subscription.patterns);
  } catch (const Error& error) {
    topic.Refuse(error.what(), error.remedy());
  }
  if (const auto start = keys.Find("start_at"); start && start->Text() != "earliest") {
    subscription.start_at =
        start->Text() == "latest"
            ? Timestamp::max()
            : ReadTime(*start, "Use earliest, latest, or a time such as 2026-01-31T08:00:00Z.");
  }
  if (const auto bootstrap = keys.table.Find("bootstrap")) {
    Forbid(keys.table, {"start_at"}, "the topic is read from the export's as_of", "Remove it.");
    bootstrap->AllowKeys({"path", "as_of"});
    messages.export_path = ReadPath(bootstrap->Require("path", "s3://bucket/export"), base);
    if (messages.export_path.ends_with("/**"))
      messages.export_path.resize(messages.export_path.size() - 2);
    subscription.start_at = ReadTime(
        bootstrap->Require("as_of", "2026-01-31T08:00:00Z"),
        "Give the time of the export's snapshot or an earlier one, such as 2026-01-31T08:00:00Z.");
    subscription.needs_all_since_start = true;
  }
}

void ReadSpelling(const Keys& keys, MessagesConfig& messages) {
  const auto ticks = [](const Setting& unit) {
    return ReadChoice<int64_t>(unit,
                               {{"s", 1}, {"ms", 1'000}, {"us", 1'000'000}, {"ns", 1'000'000'000}});
  };
  if (const auto unit = keys.Find("time_unit"); unit && unit->is_map()) {
    for (const auto& [column, value] : unit->Entries())
      messages.ticks_per_second[column.Text()] = ticks(value);
  } else if (unit) {
    messages.ticks_per_second[""] = ticks(*unit);
  }
  if (const auto decimals = keys.Find("decimals"))
    messages.base64_decimals = ReadChoice<bool>(*decimals, {{"base64", true}, {"string", false}});
  if (const auto most = keys.Find("max_columns"))
    messages.max_columns =
        ReadCount(*most, kMaxColumns, "Give the most columns that the table may grow to.");
  const auto on_error = keys.Find("on_error");
  messages.stops = on_error ? ReadChoice<bool>(*on_error, {{"stop", true}, {"reject", false}})
                            : messages.subscription.format.is_debezium();
}

void ReadShards(const Setting& setting, TableConfig& table) {
  MessagesConfig& messages = *table.messages;
  if (!messages.subscription.format.is_debezium()) {
    Forbid(setting, {"table", "sharded"}, "only Debezium's messages name their table",
           "Remove it.");
    return;
  }
  if (const auto name = setting.Find("table")) {
    messages.table = Parse(*name, "a table name",
                           [](std::string_view text) { return TablePattern::Parse(text); });
    table.sharded = messages.table->varies();
  }
  if (const auto sharded = setting.Find("sharded")) table.sharded = ReadFlag(*sharded);
}

void ReadEvents(const Keys& keys, bool is_kafka, TableConfig& table) {
  const Setting& setting = keys.table;
  MessagesConfig& messages = *table.messages;
  if (const auto column = setting.Find("event_time")) messages.event_time = column->Text();
  if (messages.event_time.empty()) {
    Forbid(setting, {"retain"}, "the table has no event_time",
           "Name that column, or remove this key.");
    if (!messages.subscription.format.is_debezium())
      Forbid(setting, {"lateness", "idle_after"}, "the table has no event_time",
             "Name that column, or remove this key.");
  }
  if (const auto lateness = setting.Find("lateness"))
    messages.timing.lateness = ReadDuration(*lateness);
  if (const auto idle = keys.Find("idle_after"); idle ? idle->Text() != "never" : is_kafka)
    messages.timing.idle_after = idle ? ReadDuration(*idle) : kIdleAfter;
  if (!table.key.empty()) {
    Forbid(setting, {"dedupe", "retain"}, "the table has a key",
           "Remove it, or remove `key` to have a table of events.");
    return;
  }
  if (!messages.event_time.empty() && !setting.Find("partition_by"))
    table.partition_by = {std::format("day({})", QuoteIdentifier(messages.event_time))};
  if (const auto dedupe = setting.Find("dedupe")) {
    dedupe->AllowKeys({"by", "within"});
    messages.dedupe = {ReadNames(dedupe->Require("by", "[event_id]")),
                       ReadDuration(dedupe->Require("within", "2d"))};
    if (messages.dedupe->by.empty())
      dedupe->Refuse("its `by` is empty", "Name the columns that tell one event from another.");
  }
  if (const auto retain = setting.Find("retain")) {
    messages.retain = ReadDuration(*retain);
    const auto first = std::ranges::find_if(table.partition_by, &iceberg::PartitionSource::is_time,
                                            iceberg::SourceOfTerm);
    if (first == table.partition_by.end() ||
        iceberg::SourceOfTerm(*first).column != messages.event_time)
      retain->Refuse("it drops partitions, and the table has none by its event_time",
                     std::format("Begin `partition_by` with day({}).", messages.event_time));
  }
}

}  // namespace

const std::vector<std::string> kMessageKeys = {
    "topic",      "path",     "format",      "delimiter", "header",     "on_error",
    "time_unit",  "decimals", "max_columns", "sharded",   "event_time", "lateness",
    "idle_after", "dedupe",   "retain",      "bootstrap"};

void ReadMessageTable(const Setting& setting, const Setting& source_setting,
                      const SourceConfig& source, const std::filesystem::path& base,
                      TableConfig& table) {
  if (table.of_family)
    setting.Refuse("only a database's tables can be named by a star",
                   "Give each table an entry of its own.");
  Forbid(setting, {"mask", "where", "keep", "on_schema_change", "unique_across_shards"},
         "the source is not a database", "Remove it.");
  if (const auto names = setting.Find("exclude")) {
    for (const Setting& name : names->Items()) {
      if (name.Text().contains('.'))
        name.Refuse("a field within another cannot be left out",
                    "Exclude the whole field, or name those to keep with `include`.");
    }
  }
  if (const auto terms = setting.Find("partition_by")) {
    for (const Setting& term : terms->Items())
      Parse(term, "a way to partition", iceberg::SourceOfTerm);
  }
  const Keys keys{setting, source_setting};
  MessagesConfig& messages = table.messages.emplace();
  Subscription& subscription = messages.subscription;
  if (source.kafka) {
    ReadTopics(keys, base, messages);
  } else {
    Forbid(setting, {"topic", "start_at", "bootstrap"}, "the source is files",
           "Remove it, and name the files with `path`.");
    subscription.patterns = {ReadPath(setting.Require("path", "drops/*.jsonl"), base)};
  }
  subscription.format = ReadFormat(keys, source, subscription.patterns.front());
  if (source.kafka && subscription.format.format == MessageFormat::kCsv &&
      subscription.format.header.empty())
    setting.Require("header", "[id, name]");
  ReadSpelling(keys, messages);
  ReadShards(setting, table);
  ReadEvents(keys, source.kafka.has_value(), table);
}

}  // namespace headwater
