#include <algorithm>
#include <format>
#include <initializer_list>
#include <utility>

#include "pipeline/config_parts.h"

namespace headwater {
namespace {

constexpr int kMinMaskKeyCharacters = 16;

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

TableName ReadTableName(const Setting& setting, std::string_view default_schema) {
  bool quoted = false;
  for (const char c : setting.Text()) {
    if (c == '"') quoted = !quoted;
    if (c == '*' && !quoted) {
      setting.Refuse("wildcards in table names are not supported",
                     "List each table. `headwater init` writes such a list.");
    }
  }
  return Parse(setting, "a table name",
               [&](std::string_view text) { return TableName::Parse(text, default_schema); });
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
    for (const auto& [column, value] : columns->Entries()) {
      if (value.Text().contains('(') && !value.Text().contains(')')) {
        value.Refuse("the type ends at its comma", "Put it in quotes: \"decimal(38, 9)\".");
      }
      selection.columns[column.Text()] = Parse(value, "a type", Type::Parse);
    }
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

void Forbid(const Setting& table, std::initializer_list<const char*> keys, std::string_view reason,
            const std::string& remedy) {
  for (const char* key : keys) {
    if (const auto setting = table.Find(key))
      setting->Refuse(std::format("it does not apply: {}", reason), remedy);
  }
}

void ReadFollowedTable(const Setting& setting, const Config& config, TableConfig& table) {
  table.source = ReadSourceName(setting.Require("from", "app"), config);
  const auto source_table = setting.Find("table");
  table.source_table =
      source_table ? ReadTableName(*source_table, "public") : TableName{"public", table.name.name};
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
           "Give the publication a row filter instead.");
  }
}

void ReadWrittenTable(const Setting& setting, TableConfig& table) {
  Forbid(setting, {"table", "include", "exclude", "mask", "where", "keep"},
         "the table has no source", "Name one with `from`, or remove this key.");
  if (const auto merge = setting.Find("merge"))
    table.patches = ReadChoice<bool>(*merge, {{"replace", false}, {"patch", true}});
  if (const auto column = setting.Find("order_by")) table.rules.order_by = column->Text();
}

}  // namespace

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
    if (const auto value = setting.Find(key))
      *duration = Parse(*value, "a duration", ParseDuration);
  }
  return retention;
}

TableConfig ReadTable(const Setting::Entry& entry, const Setting& root, const Config& config) {
  TableConfig table{.name = ReadTableName(entry.key, {}),
                    .commit_interval = config.commit_interval};
  if (FoldCase(table.name.schema) == "_headwater") {
    entry.key.Refuse("the schema _headwater is reserved for Headwater's own records",
                     "Put the table in another schema, such as raw.");
  }
  const Setting& setting = entry.value;
  setting.AllowKeys({"from",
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
                     "keep"});
  if (const auto key = setting.Find("key")) table.key = ReadNames(*key);
  if (!setting.Find("from") && (setting.Find("key") || setting.Find("columns"))) {
    ReadWrittenTable(setting, table);
  } else {
    ReadFollowedTable(setting, config, table);
  }
  if (const auto on_delete = setting.Find("on_delete")) {
    table.rules.marks_deletes = ReadChoice<bool>(*on_delete, {{"remove", false}, {"mark", true}});
  }
  if (table.keeps_changes || (table.source.empty() && table.key.empty())) {
    Forbid(setting, {"merge", "order_by", "on_delete"}, "this table only grows",
           table.keeps_changes ? "Remove it, or `keep`." : "Remove it, or give the table a `key`.");
  }
  table.format_version = ReadFormatVersion(setting, config.format_version);
  if (const auto terms = setting.Find("partition_by"))
    table.partition_by = ReadPartitioning(*terms);
  if (const auto columns = setting.Find("sort_by")) table.sort_by = ReadNames(*columns);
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
