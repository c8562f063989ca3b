#include <charconv>
#include <format>
#include <map>
#include <set>
#include <utility>

#include "pipeline/config_parts.h"
#include "sync/shard_state.h"
#include "sync/source_spec.h"

namespace headwater {
namespace {

constexpr int kMaxCopyWorkers = 64;

int64_t ReadRate(const Setting& setting) {
  return ParseAtLeast(setting, "1KiB", "a size for each second", [](std::string_view text) {
    return ParseBytes(text.ends_with("/s") ? text.substr(0, text.size() - 2) : text);
  });
}

// What the config says of one kind of database.
struct Kind {
  bool is_mysql = false;
  std::string example_url;
  std::vector<std::string> host_keys;
};

Kind ReadKind(const Setting& source) {
  // Without one, a misspelt key is the likelier fault, and is reported first.
  const auto type = source.Find("type");
  if (type && type->Text() == "mysql")
    return {true, "mysql://user@host/database", {"url", "copy_from", "password_command"}};
  if (type && type->Text() != "postgres")
    type->Refuse(type->Shown() + " is not supported",
                 "The types of source are postgres, mysql, kafka and files.");
  return {false,
          "postgres://user@host/database",
          {"url", "slot", "publication", "copy_from", "password_command"}};
}

std::vector<HostSetting> ListShards(const HostSetting& whole, const Kind& kind) {
  std::vector<HostSetting> hosts;
  std::map<std::string, std::string> names_by_url;
  for (const auto& [key, value] : whole.url.Entries()) {
    HostSetting& host = hosts.emplace_back(whole);
    host.name = key.Text();
    if (host.name.contains('/'))
      key.Refuse("a shard's name cannot hold a slash",
                 "Name it like eu1, and give its url after it.");
    if (value.is_map()) {
      value.AllowKeys(kind.host_keys);
      host.own = value;
    }
    host.url = value.is_map() ? value.Require("url", kind.example_url) : value;
    if (host.url.is_list()) continue;
    if (const auto [first, is_new] = names_by_url.emplace(host.url.Text(), host.name); !is_new) {
      const Error error = SameDatabase(first->second, host.name);
      value.Refuse(error.what(), error.remedy());
    }
  }
  if (hosts.empty())
    whole.url.Refuse("there is no shard",
                     std::format("Add one, such as `eu1: {}`.", kind.example_url));
  return hosts;
}

// That of the urls, if they agree on one.
std::string DefaultDatabase(const std::vector<HostConfig>& hosts) {
  std::set<std::string> names;
  for (const HostConfig& host : hosts)
    names.insert(std::get<mysql::SourceOptions>(host.database).servers.front().database);
  return names.size() == 1 ? *names.begin() : "";
}

SourceConfig ReadSource(const std::string& name, const Setting& setting,
                        const std::filesystem::path& base, const std::string& warehouse) {
  const Kind kind = ReadKind(setting);
  std::vector<std::string> keys = {"type", "shards", "copy_workers", "copy_chunk_size",
                                   "copy_rate"};
  keys.insert(keys.begin() + 1, kind.host_keys.begin(), kind.host_keys.end());
  if (!kind.is_mysql) keys.emplace_back("max_retained_log");
  setting.AllowKeys(keys);
  setting.Require("type", "postgres");

  const auto shards = setting.Find("shards");
  if (shards) {
    Forbid(setting, {"url", "slot", "copy_from"}, "the source has shards",
           "Give it for each shard, as in `eu1: {url: ..., copy_from: ...}`.");
  }
  const HostSetting whole{name, kDefaultName, base, setting,
                          shards ? *shards : setting.Require("url", kind.example_url)};
  SourceConfig source{.name = name, .has_shards = shards.has_value(), .is_mysql = kind.is_mysql};
  for (const HostSetting& host : shards ? ListShards(whole, kind) : std::vector{whole})
    source.hosts.push_back({host.name, kind.is_mysql ? HostOptions(ReadMysqlHost(host, warehouse))
                                                     : ReadPostgresHost(host)});
  source.default_schema = kind.is_mysql ? DefaultDatabase(source.hosts) : "public";
  if (const auto workers = setting.Find("copy_workers"))
    source.copy_workers =
        ReadCount(*workers, kMaxCopyWorkers,
                  "Give the number of connections that may copy at once, such as 2.");
  if (const auto size = setting.Find("copy_chunk_size"))
    source.copy_chunk_size = ReadSize(*size, "1KiB");
  if (const auto rate = setting.Find("copy_rate")) source.copy_rate = ReadRate(*rate);
  if (const auto size = setting.Find("max_retained_log"))
    source.max_retained_log = ReadSize(*size, "1KiB");
  return source;
}

}  // namespace

int ReadCount(const Setting& setting, int most, const std::string& remedy) {
  const std::string text = setting.Text();
  const char* const end = text.data() + text.size();
  int count = 0;
  if (std::from_chars(text.data(), end, count).ptr != end || count < 1 || count > most)
    setting.Refuse(std::format("{} is not a whole number from 1 to {}", setting.Shown(), most),
                   remedy);
  return count;
}

std::optional<Setting> HostSetting::Find(std::string_view key) const {
  const auto found = own ? own->Find(key) : std::nullopt;
  return found ? found : source.Find(key);
}

void ReadSources(std::span<const Setting::Entry> entries, const std::filesystem::path& base,
                 Config& config) {
  std::map<std::pair<std::string, std::string>, std::string> sources_by_slot;
  for (const auto& [name, setting] : entries) {
    const auto type = setting.Find("type");
    const bool has_messages = type && (type->Text() == "kafka" || type->Text() == "files");
    const SourceConfig& source = config.sources.emplace_back(
        has_messages ? ReadMessageSource(name.Text(), setting, base, config)
                     : ReadSource(name.Text(), setting, base, config.warehouse));
    for (const HostConfig& host : source.hosts) {
      const auto* const options = std::get_if<postgres::SourceOptions>(&host.database);
      if (options == nullptr) continue;
      const auto [other, is_new] =
          sources_by_slot.try_emplace({options->login.url, options->slot}, source.name);
      if (is_new) continue;
      setting.Refuse(std::format("source \"{}\" uses the same slot", other->second),
                     "Give each source its own slot, or read all the tables from one source.");
    }
  }
}

}  // namespace headwater
