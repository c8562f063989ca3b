#include <format>
#include <map>
#include <utility>

#include "base/error.h"
#include "pipeline/config_parts.h"

namespace headwater {
namespace {

std::vector<Setting::Entry> Section(const Setting& root, std::string_view key) {
  const auto section = root.Find(key);
  if (!section || section->is_null()) return {};
  return section->Entries();
}

void ReadTables(const Setting& root, const std::filesystem::path& base, Config& config) {
  std::map<std::string, std::string> names_by_folded;
  for (const Setting::Entry& entry : Section(root, "tables")) {
    const TablePattern pattern = ReadLakeName(entry.key);
    TableConfig table = ReadTable(pattern, entry.value, root, base, config);
    if (pattern.varies()) {
      config.families.push_back({pattern, std::move(table)});
    } else {
      config.tables.push_back(std::move(table));
    }
    const std::string name = pattern.ToString();
    if (const auto [other, is_new] = names_by_folded.emplace(FoldCase(name), name); !is_new) {
      entry.key.Refuse(
          std::format("{} and {} are one name to SQL, which ignores case", other->second, name),
          "Rename one of them, and name its source table with `table`.");
    }
    if (pattern.varies() || !config.tables.back().has_rejects()) continue;
    const std::string rejects =
        config.tables.emplace_back(config.tables.back().RejectsTable()).name.ToString();
    if (!names_by_folded.emplace(FoldCase(rejects), rejects).second)
      entry.key.Refuse(rejects + " is the name of the table for its bad records",
                       "Rename one of them.");
  }
}

}  // namespace

Config LoadConfig(const std::filesystem::path& file) {
  const Setting root = Setting::Load(file);
  root.AllowKeys({"warehouse", "catalog", "s3", "format_version", "remember_deletes", "cache_dir",
                  "commit_interval", "memory_limit", "mask_key", "history", "full_history", "grace",
                  "purge_after", "functions", "lookups", "sources", "tables"});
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
  ReadLookups(Section(root, "lookups"), base, config.functions);
  ReadMacros(root, base, config.functions);
  ReadSources(Section(root, "sources"), base, config);
  ReadTables(root, base, config);
  return config;
}

}  // namespace headwater
