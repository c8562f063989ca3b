#include <xxhash.h>

#include <algorithm>
#include <charconv>
#include <format>
#include <functional>
#include <map>
#include <utility>

#include "base/error.h"
#include "pipeline/config_parts.h"

namespace headwater {
namespace {

constexpr size_t kMaxPostgresNameBytes = 63;
constexpr int kMaxCopyWorkers = 64;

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
  root.AllowKeys({"warehouse", "catalog", "s3", "format_version", "remember_deletes", "cache_dir",
                  "commit_interval", "memory_limit", "mask_key", "history", "full_history", "grace",
                  "purge_after", "sources", "tables"});
  const std::filesystem::path base = std::filesystem::absolute(file).parent_path();

  Config config;
  ReadStorage(root, base, config);
  if (const auto interval = root.Find("commit_interval")) {
    config.commit_interval = ReadCommitInterval(*interval);
  }
  if (const auto limit = root.Find("memory_limit"))
    config.memory_limit = ReadSize(*limit, "128MiB");
  config.retention = ReadRetention(root, {});
  config.format_version = ReadFormatVersion(root, config.format_version);
  ReadSources(root, config);
  ReadTables(root, config);
  return config;
}

}  // namespace headwater
