#include <xxhash.h>

#include <algorithm>
#include <charconv>
#include <format>
#include <functional>
#include <map>
#include <utility>

#include "base/error.h"
#include "pipeline/config.h"
#include "pipeline/setting.h"
#include "sql/database.h"
#include "store/object_store.h"

namespace headwater {
namespace {

constexpr size_t kMaxPostgresNameBytes = 63;
constexpr int kMinMaskKeyCharacters = 16;
constexpr int kMaxCopyWorkers = 64;

// The parser's own message is left out, since it quotes the value.
auto Parse(const Setting& setting, std::string_view what, const auto& parser) {
  const std::string text = setting.Text();
  try {
    return parser(text);
  } catch (const Error& error) {
    setting.Refuse(std::format("{} is not {}", setting.Shown(), what), error.remedy());
  }
}

auto ParseAtLeast(const Setting& setting, std::string_view least, std::string_view what,
                  const auto& parser) {
  const auto value = Parse(setting, what, parser);
  if (value < parser(least)) {
    setting.Refuse(setting.Shown() + " is too small", std::format("Give at least {}.", least));
  }
  return value;
}

int64_t ReadSize(const Setting& setting, std::string_view least) {
  return ParseAtLeast(setting, least, "a size", ParseBytes);
}

Duration ReadCommitInterval(const Setting& setting) {
  return ParseAtLeast(setting, "10ms", "a duration", ParseDuration);
}

template <typename T>
T ReadChoice(const Setting& setting, const std::map<std::string, T>& choices) {
  const auto found = choices.find(setting.Text());
  if (found != choices.end()) return found->second;
  std::string names;
  for (const auto& [name, choice] : choices) names += (names.empty() ? "" : ", ") + name;
  setting.Refuse(setting.Shown() + " is not known", std::format("Use one of: {}.", names));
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

std::filesystem::path ReadFolder(const Setting& setting, const std::filesystem::path& base) {
  std::string text = setting.Text();
  if (text.starts_with("file:///")) text.erase(0, std::string_view("file://").size());
  if (text.contains("://")) {
    setting.Refuse(std::format("{} is not supported: this must be a local folder",
                               text.starts_with("s3://") ? "s3://" : "a URL"),
                   "Give a path, such as ./lake.");
  }
  if (text.starts_with('~')) setting.Refuse("~ is not expanded", "Write ${HOME} instead.");
  return (base / text).lexically_normal();
}

bool IsSlotCharacter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '_';
}

bool IsSlotName(std::string_view name) {
  return name.size() <= kMaxPostgresNameBytes && std::ranges::all_of(name, IsSlotCharacter);
}

// Servers keep these names, so the rule may never change. A name that had to be altered ends in a
// hash of the original, which keeps it apart from others.
std::string DefaultSlotName(const std::string& source) {
  std::string name = "headwater_" + source;
  if (IsSlotName(name)) return name;
  name = FoldCase(name);
  std::ranges::replace_if(name, std::not_fn(IsSlotCharacter), '_');
  const std::string suffix = std::format("_{:016x}", XXH3_64bits(source.data(), source.size()));
  return name.substr(0, kMaxPostgresNameBytes - suffix.size()) + suffix;
}

int ReadCopyWorkers(const Setting& setting) {
  const std::string text = setting.Text();
  const char* const end = text.data() + text.size();
  int workers = 0;
  if (std::from_chars(text.data(), end, workers).ptr != end || workers < 1 ||
      workers > kMaxCopyWorkers) {
    setting.Refuse(
        std::format("{} is not a whole number from 1 to {}", setting.Shown(), kMaxCopyWorkers),
        "Give the number of connections that may copy at once, such as 2.");
  }
  return workers;
}

SourceConfig ReadSource(const std::string& name, const Setting& setting) {
  // Before the keys, since another kind of source has other keys.
  if (const auto type = setting.Find("type"); type && type->Text() != "postgres") {
    type->Refuse(type->Shown() + " is not supported", "The only type of source is postgres.");
  }
  setting.AllowKeys({"type", "url", "slot", "publication", "copy_workers", "copy_chunk_size"});
  setting.Require("type", "postgres");

  SourceConfig source{.name = name};
  postgres::SourceOptions& options = source.postgres;
  options.url = setting.Require("url", "postgres://user@host/database").Text();
  options.slot = options.publication = DefaultSlotName(name);
  if (const auto slot = setting.Find("slot")) {
    options.slot = slot->Text();
    options.owns_slot = false;
    if (!IsSlotName(options.slot)) {
      slot->Refuse(slot->Shown() + " is not the name of a replication slot",
                   "Postgres allows up to 63 lower-case letters, digits and underscores.");
    }
  }
  if (const auto publication = setting.Find("publication")) {
    options.publication = publication->Text();
    options.owns_publication = false;
    if (options.publication.size() > kMaxPostgresNameBytes) {
      publication->Refuse("the name is too long", "Postgres keeps only the first 63 bytes.");
    }
  }
  if (const auto workers = setting.Find("copy_workers")) {
    source.copy_workers = ReadCopyWorkers(*workers);
  }
  if (const auto size = setting.Find("copy_chunk_size")) {
    source.copy_chunk_size = ReadSize(*size, "1KiB");
  }
  return source;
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

TableConfig ReadTable(const Setting::Entry& entry, const Setting& root, const Config& config) {
  TableConfig table{.name = ReadTableName(entry.key, {}),
                    .commit_interval = config.commit_interval};
  if (FoldCase(table.name.schema) == "_headwater") {
    entry.key.Refuse("the schema _headwater is reserved for Headwater's own records",
                     "Put the table in another schema, such as raw.");
  }
  const Setting& setting = entry.value;
  setting.AllowKeys({"from", "table", "key", "partition_by", "include", "exclude", "mask", "where",
                     "columns", "commit_interval", "compression", "target_file_size"});
  table.source = ReadSourceName(setting.Require("from", "app"), config);
  const auto source_table = setting.Find("table");
  table.source_table =
      source_table ? ReadTableName(*source_table, "public") : TableName{"public", table.name.name};
  if (const auto key = setting.Find("key")) {
    table.key = ReadNames(*key);
    if (table.key.empty()) key->Refuse("the list is empty", "Remove it to use the primary key.");
  }
  if (const auto terms = setting.Find("partition_by"))
    table.partition_by = ReadPartitioning(*terms);
  table.selection = ReadSelection(setting, root);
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

std::vector<Setting::Entry> Section(const Setting& root, std::string_view key) {
  const auto section = root.Find(key);
  if (!section || section->is_null()) return {};
  return section->Entries();
}

void ReadSources(const Setting& root, Config& config) {
  for (const auto& [name, setting] : Section(root, "sources")) {
    SourceConfig source = ReadSource(name.Text(), setting);
    for (const SourceConfig& other : config.sources) {
      if (other.postgres.url == source.postgres.url &&
          other.postgres.slot == source.postgres.slot) {
        setting.Refuse(std::format("source \"{}\" uses the same slot", other.name),
                       "Give each source its own slot, or read all the tables from one source.");
      }
    }
    config.sources.push_back(std::move(source));
  }
}

void ReadTables(const Setting& root, Config& config) {
  std::map<std::string, std::string> names_by_folded;
  for (const Setting::Entry& entry : Section(root, "tables")) {
    const std::string name =
        config.tables.emplace_back(ReadTable(entry, root, config)).name.ToString();
    if (const auto [other, is_new] = names_by_folded.emplace(FoldCase(name), name); !is_new) {
      entry.key.Refuse(
          std::format("{} and {} are one name to SQL, which ignores case", other->second, name),
          "Rename one of them, and name its source table with `table`.");
    }
  }
}

}  // namespace

Config LoadConfig(const std::filesystem::path& file) {
  const Setting root = Setting::Load(file);
  root.AllowKeys({"warehouse", "cache_dir", "commit_interval", "memory_limit", "mask_key",
                  "sources", "tables"});
  const std::filesystem::path base = std::filesystem::absolute(file).parent_path();

  Config config;
  config.warehouse = LocalLocation(ReadFolder(root.Require("warehouse", "./lake"), base));
  const auto cache_dir = root.Find("cache_dir");
  config.cache_dir =
      cache_dir ? ReadFolder(*cache_dir, base) : (base / ".headwater").lexically_normal();
  if (const auto interval = root.Find("commit_interval")) {
    config.commit_interval = ReadCommitInterval(*interval);
  }
  if (const auto limit = root.Find("memory_limit"))
    config.memory_limit = ReadSize(*limit, "128MiB");
  ReadSources(root, config);
  ReadTables(root, config);
  return config;
}

}  // namespace headwater
