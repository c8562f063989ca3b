#include <algorithm>
#include <format>
#include <utility>

#include "pipeline/config_parts.h"
#include "sync/shard_state.h"

namespace headwater {
namespace {

constexpr int kMinMaskKeyCharacters = 16;

const std::vector<std::string> kTableKeys = {"from",
                                             "table",
                                             "key",
                                             "partition_by",
                                             "include",
                                             "exclude",
                                             "mask",
                                             "where",
                                             "columns",
                                             "commit_interval",
                                             "compression",
                                             "target_file_size",
                                             "sort_by",
                                             "history",
                                             "full_history",
                                             "grace",
                                             "purge_after",
                                             "remember_deletes",
                                             "format_version",
                                             "merge",
                                             "order_by",
                                             "on_delete",
                                             "keep",
                                             "on_schema_change",
                                             "unique_across_shards",
                                             "start_at",
                                             "sql",
                                             "sql_file",
                                             "tree",
                                             "every",
                                             "external",
                                             "on_change"};

TablePattern ReadTableName(const Setting& setting, std::string_view default_schema) {
  return Parse(setting, "a table name",
               [&](std::string_view text) { return TablePattern::Parse(text, default_schema); });
}

std::string ReadMaskKey(const Setting& root, const Setting& mask) {
  const std::string remedy =
      "Set `mask_key: \"${MASK_KEY}\"` at the top level, to a secret such as `openssl rand -hex "
      "32` prints. Keep it: another key gives other hashes.";
  const auto setting = root.Find("mask_key");
  if (!setting) mask.Refuse("hmac needs a mask_key", remedy);
  std::string key = setting->Text();
  const auto starts_character = [](unsigned char byte) { return (byte & 0xC0) != 0x80; };
  if (std::ranges::count_if(key, starts_character) < kMinMaskKeyCharacters) {
    setting->Refuse(std::format("it must have at least {} characters", kMinMaskKeyCharacters),
                    remedy);
  }
  return key;
}

Selection ReadSelection(const Setting& table, const Setting& root) {
  Selection selection;
  if (const auto include = table.Find("include")) selection.include = ReadNames(*include);
  if (const auto exclude = table.Find("exclude")) selection.exclude = ReadNames(*exclude);
  if (const auto where = table.Find("where")) selection.where = where->Text();
  if (const auto masks = table.Find("mask")) {
    for (const auto& [column, value] : masks->Entries()) {
      const auto mask = ReadChoice<Mask>(value, {{"hmac", Mask::kHmac}, {"redact", Mask::kRedact}});
      if (mask == Mask::kHmac) selection.mask_key = ReadMaskKey(root, value);
      selection.mask[column.Text()] = mask;
    }
  }
  if (const auto columns = table.Find("columns")) {
    for (const auto& [column, value] : columns->Entries())
      selection.columns[column.Text()] = ReadType(value);
  }
  return selection;
}

std::vector<std::string> ReadPartitioning(const Setting& setting) {
  for (const Setting& term : setting.Items()) {
    if (term.Text().contains('(') && !term.Text().contains(')')) {
      term.Refuse(term.Shown() + " lacks its closing parenthesis",
                  "Put a term that holds a comma in quotes: [\"bucket(16, id)\"].");
    }
  }
  return ReadNames(setting);
}

std::string ReadSourceName(const Setting& setting, const Config& config) {
  std::string name = setting.Text();
  try {
    config.FindSource(name);
  } catch (const Error& error) {
    setting.Refuse(setting.Shown() + " is not the name of a source", error.remedy());
  }
  return name;
}

// Sets the source's tables, and whether several may fill this one.
void ReadOrigin(const Setting& setting, const SourceConfig& source, TableConfig& table) {
  const auto named = setting.Find("table");
  if (!named && source.default_schema.empty())
    setting.Require("table", "database." + table.name.name);
  const TablePattern& from = table.source_table =
      named             ? ReadTableName(*named, source.default_schema)
      : table.of_family ? TablePattern::Parse("*", source.default_schema)
                        : TablePattern({source.default_schema, table.name.name});
  if (table.of_family && !from.name_varies()) {
    named->Refuse("the lake table's name has a star, and that of the source's table has none",
                  "Give both a star, as in `crm.*: {table: \"public.*\"}`, or neither.");
  }
  table.sharded =
      source.has_shards || from.schema_varies() || (from.name_varies() && !table.of_family);
  if (const auto unique = setting.Find("unique_across_shards"))
    table.unique_across_shards = ReadFlag(*unique);
}

std::map<std::string, std::string> ReadStartAt(const Setting& setting, const SourceConfig& source) {
  if (!source.is_mysql) {
    setting.Refuse("Postgres cannot begin before its slot was made",
                   "Remove it. To go on from a slot with no copy, see `headwater reattach`.");
  }
  const auto read = [](const Setting& position) {
    return Parse(position, "a position in the binlog", mysql::ParsePosition);
  };
  if (!source.has_shards) return {{kDefaultName, read(setting)}};
  std::map<std::string, std::string> positions;
  for (const auto& [shard, position] : setting.Entries())
    positions[Parse(shard, "the name of a shard", [&](const std::string& name) {
      return source.FindHost(name).name;
    })] = read(position);
  return positions;
}

void ReadFollowedTable(const Setting& setting, const Config& config, TableConfig& table) {
  ReadOrigin(setting, config.FindSource(table.source), table);
  if (const auto start = setting.Find("start_at"))
    table.start_at = ReadStartAt(*start, config.FindSource(table.source));
  if (const auto choice = setting.Find("on_schema_change"))
    table.stops_on_schema_change = ReadChoice<bool>(*choice, {{"follow", false}, {"stop", true}});
  if (const auto key = setting.Find("key"); key && table.key.empty()) {
    key->Refuse("the list is empty", "Remove it to use the primary key.");
  }
  Forbid(setting, {"merge", "order_by"}, "a database's log gives whole rows, in order",
         "Remove it.");
  if (const auto keep = setting.Find("keep")) {
    table.keeps_changes = ReadChoice<bool>(*keep, {{"rows", false}, {"changes", true}});
  }
  if (table.keeps_changes) {
    Forbid(setting, {"where"}, "a change does not say whether its row matched before",
           "Filter the table when you read it, or give a Postgres publication a row filter.");
  }
}

void CheckWrittenTable(const Setting& setting) {
  Forbid(setting,
         {"table", "include", "exclude", "mask", "where", "keep", "on_schema_change",
          "unique_across_shards", "start_at"},
         "the table has no source", "Name one with `from`, or remove this key.");
}

void ReadMerging(const Setting& setting, TableConfig& table) {
  if (const auto merge = setting.Find("merge"))
    table.patches = ReadChoice<bool>(*merge, {{"replace", false}, {"patch", true}});
  if (const auto column = setting.Find("order_by")) table.rules.order_by = column->Text();
}

}  // namespace

Type ReadType(const Setting& setting) {
  if (setting.Text().contains('(') && !setting.Text().contains(')'))
    setting.Refuse("the type ends at its comma", "Put it in quotes: \"decimal(38, 9)\".");
  return Parse(setting, "a type", Type::Parse);
}

std::vector<std::string> ReadNames(const Setting& setting) {
  std::vector<std::string> names;
  for (const Setting& item : setting.Items()) {
    std::string name = item.Text();
    if (std::ranges::contains(names, name)) {
      item.Refuse(item.Shown() + " is listed twice", "Remove one of the two.");
    }
    names.push_back(std::move(name));
  }
  return names;
}

void Forbid(const Setting& setting, std::initializer_list<const char*> keys,
            std::string_view reason, const std::string& remedy) {
  for (const char* key : keys) {
    if (const auto value = setting.Find(key))
      value->Refuse(std::format("it does not apply: {}", reason), remedy);
  }
}

int ReadFormatVersion(const Setting& setting, int version) {
  const auto value = setting.Find("format_version");
  return value ? ReadChoice<int>(*value, {{"2", 2}, {"3", 3}}) : version;
}

Retention ReadRetention(const Setting& setting, Retention retention) {
  for (const auto& [key, duration] : {std::pair{"history", &retention.history},
                                      {"full_history", &retention.full_history},
                                      {"grace", &retention.grace},
                                      {"purge_after", &retention.purge_after},
                                      {"remember_deletes", &retention.remember_deletes}}) {
    if (const auto value = setting.Find(key)) *duration = ReadDuration(*value);
  }
  return retention;
}

TablePattern ReadLakeName(const Setting& key) {
  TablePattern name = ReadTableName(key, {});
  if (name.schema_varies())
    key.Refuse("a lake table's schema cannot have a star", "Name one schema, as in `crm.*`.");
  if (FoldCase(name.Fill("").schema) == "_headwater") {
    key.Refuse("the schema _headwater is reserved for Headwater's own records",
               "Put the table in another schema, such as raw.");
  }
  return name;
}

TableConfig ReadTable(const TablePattern& name, const Setting& setting, const Setting& root,
                      const std::filesystem::path& base, const Config& config) {
  TableConfig table{.name = name.Fill("*"),
                    .of_family = name.varies(),
                    .commit_interval = config.commit_interval};
  if (const auto external = setting.Find("external")) {
    setting.AllowKeys({"external"});
    if (table.of_family || external->Text() == "false")
      external->Refuse("it does not apply", "Give it to one table that another engine writes.");
    table.external = external->Text() == "true" ? "" : ReadLocation(*external, base);
    return table;
  }
  std::vector<std::string> keys = kTableKeys;
  keys.insert(keys.end(), kMessageKeys.begin(), kMessageKeys.end());
  setting.AllowKeys(keys);
  if (const auto key = setting.Find("key")) table.key = ReadNames(*key);
  if (const auto terms = setting.Find("partition_by"))
    table.partition_by = ReadPartitioning(*terms);
  table.derivation = ReadDerivation(setting, base, config);
  if (table.derivation && table.of_family)
    setting.Refuse("a derived table's name cannot have a star", "Give it one name.");
  if (!table.derivation && (table.of_family || setting.Find("from") ||
                            (!setting.Find("key") && !setting.Find("columns"))))
    table.source = ReadSourceName(setting.Require("from", "app"), config);
  if (table.source.empty()) {
    CheckWrittenTable(setting);
    ReadMerging(setting, table);
  } else if (const SourceConfig& source = config.FindSource(table.source); source.has_messages()) {
    ReadMerging(setting, table);
    ReadMessageTable(setting, *root.Find("sources")->Find(source.name), source, base, table);
  } else {
    ReadFollowedTable(setting, config, table);
  }
  for (const std::string& key : table.messages ? std::vector<std::string>() : kMessageKeys) {
    if (!table.derivation || key != "on_error")
      Forbid(setting, {key.c_str()}, "the table is not from Kafka or files", "Remove it.");
  }
  if (const auto on_delete = setting.Find("on_delete")) {
    table.rules.marks_deletes = ReadChoice<bool>(*on_delete, {{"remove", false}, {"mark", true}});
  }
  if (table.keeps_changes || ((table.source.empty() || table.messages) && table.key.empty())) {
    Forbid(setting, {"merge", "order_by", "on_delete"}, "this table only grows",
           table.keeps_changes ? "Remove it, or `keep`." : "Remove it, or give the table a `key`.");
  }
  table.format_version = ReadFormatVersion(setting, config.format_version);
  if (const auto columns = setting.Find("sort_by")) table.sort_by = ReadNames(*columns);
  if (table.sharded && !std::ranges::contains(table.sort_by, kShardColumn))
    table.sort_by.insert(table.sort_by.begin(), kShardColumn);
  table.selection = ReadSelection(setting, root);
  table.retention = ReadRetention(setting, config.retention);
  if (const auto interval = setting.Find("commit_interval")) {
    table.commit_interval = ReadCommitInterval(*interval);
  }
  if (const auto compression = setting.Find("compression")) {
    using enum iceberg::Compression;
    table.compression = ReadChoice<iceberg::Compression>(
        *compression, {{"zstd", kZstd}, {"snappy", kSnappy}, {"gzip", kGzip}, {"none", kNone}});
  }
  if (const auto size = setting.Find("target_file_size")) {
    table.target_file_size = ReadSize(*size, "1KiB");
  }
  return table;
}

}  // namespace headwater
