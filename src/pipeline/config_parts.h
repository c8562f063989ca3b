#pragma once

#include <format>
#include <initializer_list>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "pipeline/config.h"
#include "pipeline/setting.h"

// What the readers of the config file's sections share.
namespace headwater {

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

inline int64_t ReadSize(const Setting& setting, std::string_view least) {
  return ParseAtLeast(setting, least, "a size", ParseBytes);
}

inline Duration ReadCommitInterval(const Setting& setting) {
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

inline Duration ReadDuration(const Setting& setting) {
  return Parse(setting, "a duration", ParseDuration);
}

inline bool ReadFlag(const Setting& setting) {
  return ReadChoice<bool>(setting, {{"false", false}, {"true", true}});
}

// `remedy` says what the number is.
int ReadCount(const Setting& setting, int most, const std::string& remedy);

Type ReadType(const Setting& setting);

// Of a folder, or of a prefix on S3.
std::string ReadLocation(const Setting& setting, const std::filesystem::path& base);

// A list in which none occurs twice.
std::vector<std::string> ReadNames(const Setting& setting);

// It is shown in errors, so it may hold no credentials.
std::string ReadUrl(const Setting& setting);

// Sets the warehouse, its catalog and the cache. Paths are relative to `base`.
void ReadStorage(const Setting& root, const std::filesystem::path& base, Config& config);

// These stand at the top level or in a table, and default to what is given.
Retention ReadRetention(const Setting& setting, Retention retention);
int ReadFormatVersion(const Setting& setting, int version);

// Refuses each of the keys that the setting has.
void Forbid(const Setting& setting, std::initializer_list<const char*> keys,
            std::string_view reason, const std::string& remedy);

// What the config says of one host of a source.
struct HostSetting {
  std::string source_name;
  std::string name;
  std::filesystem::path base;
  Setting source;
  Setting url;
  std::optional<Setting> own;  // A shard's entry, if that has keys.

  // The shard's own, or else the source's.
  std::optional<Setting> Find(std::string_view key) const;
};

postgres::SourceOptions ReadPostgresHost(const HostSetting& host);
mysql::SourceOptions ReadMysqlHost(const HostSetting& host, const std::string& warehouse);

// For `type: kafka` or `type: files`. `config` has its storage.
SourceConfig ReadMessageSource(const std::string& name, const Setting& setting,
                               const std::filesystem::path& base, const Config& config);

// The keys that only a table of such a source has, and what reads them. The table has its key.
extern const std::vector<std::string> kMessageKeys;
void ReadMessageTable(const Setting& setting, const Setting& source_setting,
                      const SourceConfig& source, const std::filesystem::path& base,
                      TableConfig& table);

// These add to `functions`: the lookups, and the files that the setting of that name lists.
void ReadLookups(std::span<const Setting::Entry> entries, const std::filesystem::path& base,
                 Functions& functions);
void ReadMacros(const Setting& root, const std::filesystem::path& base, Functions& functions);

// Nothing unless the table has `sql`, `sql_file` or `tree`.
std::optional<Derivation> ReadDerivation(const Setting& setting, const std::filesystem::path& base,
                                         const Config& config);

// `config` has its warehouse.
void ReadSources(std::span<const Setting::Entry> entries, const std::filesystem::path& base,
                 Config& config);

// `config` has all but its tables. If the name has a star, the table is a family's.
TablePattern ReadLakeName(const Setting& key);
TableConfig ReadTable(const TablePattern& name, const Setting& setting, const Setting& root,
                      const std::filesystem::path& base, const Config& config);

}  // namespace headwater
