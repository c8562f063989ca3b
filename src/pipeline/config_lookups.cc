#include <format>

#include "client/redis.h"
#include "derive/lookup/lookup.h"
#include "pipeline/config_parts.h"

namespace headwater {
namespace {

using Store = LookupSpec::Store;

constexpr int kMaxConnections = 64;

Duration ReadPeriod(const Setting& setting) {
  return ParseAtLeast(setting, "1ms", "a duration", ParseDuration);
}

Schema ReadColumns(const Setting& setting) {
  using enum TypeKind;
  Schema columns;
  for (const auto& [name, value] :
       setting.Require("columns", "{id: long, name: string}").Entries()) {
    columns.fields.push_back({name.Text(), ReadType(value)});
    if (columns.fields.back().type.kind == kBinary)
      value.Refuse("a lookup cannot give bytes",
                   "Read it as a string, and decode that in the SQL.");
  }
  const Setting key = setting.Require("key", "[id]");
  for (const std::string& name : ReadNames(key)) {
    const std::optional<int> column = columns.Find(name);
    if (!column || !std::ranges::contains(std::array{kInt, kLong, kDecimal, kString, kUuid, kDate},
                                          columns.fields[*column].type.kind))
      key.Refuse(std::format("\"{}\" cannot be of the key", name),
                 "List it under `columns`, as an int, long, decimal, string, uuid or date.");
    columns.key.push_back(*column);
  }
  if (columns.key.empty()) key.Refuse("the list is empty", "Name the columns to look rows up by.");
  return columns;
}

void ReadHosts(const Setting& setting, LookupSpec& spec) {
  const Setting urls = setting.Require("url", "\"${STORE_URL}\"");
  std::string schema = "public";
  for (const Setting& url : urls.is_list() ? urls.Items() : std::vector{urls}) {
    if (spec.store == Store::kMysql)
      schema = Parse(url, "a MySQL url", mysql::Login::Parse).database;
    if (spec.store == Store::kRedis) Parse(url, "a Redis url", redis::Login::Parse);
    spec.hosts.push_back(url.Text());
  }
  if (spec.hosts.empty()) urls.Refuse("the list is empty", "Give a url, or several.");
  if (spec.store != Store::kRedis) {
    spec.table = Parse(setting.Require("table", "public.users"), "a table name",
                       [&](std::string_view text) { return TableName::Parse(text, schema); });
    return;
  }
  if (spec.columns.key.size() > 1)
    setting.Refuse("a key in Redis is one column", "Join its parts to one string in the SQL.");
  if (const auto prefix = setting.Find("prefix")) spec.prefix = prefix->Text();
  if (const auto format = setting.Find("format"))
    spec.holds_json = ReadChoice<bool>(*format, {{"hash", false}, {"json", true}});
}

// These return the keys that the choice allows.
std::vector<std::string> ReadPick(const Setting& setting, LookupSpec& spec) {
  using enum LookupSpec::Pick;
  if (const auto pick = setting.Find("pick"))
    spec.pick = ReadChoice<LookupSpec::Pick>(
        *pick,
        {{"first_available", kFirstAvailable}, {"freshest", kFreshest}, {"command", kCommand}});
  if (const auto period = setting.Find("recheck")) spec.recheck = ReadPeriod(*period);
  if (spec.pick == kFirstAvailable) return {"pick", "recheck"};
  const char* const key = spec.pick == kFreshest ? "probe" : "pick_command";
  spec.probe =
      setting.Require(key, spec.pick == kFreshest ? "select max(id) from users" : "./pick").Text();
  return {"pick", "recheck", key};
}

std::vector<std::string> ReadCache(const Setting& setting, LookupSpec& spec) {
  using enum LookupSpec::Cache;
  if (const auto cache = setting.Find("cache"))
    spec.cache = ReadChoice<LookupSpec::Cache>(
        *cache, {{"none", kNone}, {"partial", kPartial}, {"full", kFull}});
  if (const auto size = setting.Find("cache_size")) spec.cache_bytes = ReadSize(*size, "1KiB");
  if (spec.cache == kNone) return {"cache", "cache_size"};
  const char* const key = spec.cache == kPartial ? "ttl" : "reload";
  if (const auto age = setting.Find(key)) spec.max_age = ReadPeriod(*age);
  return {"cache", "cache_size", key};
}

LookupSpec ReadLookup(const std::string& name, const Setting& setting,
                      const std::filesystem::path& base) {
  LookupSpec spec{.name = name,
                  .store = ReadChoice<Store>(setting.Require("type", "postgres"),
                                             {{"postgres", Store::kPostgres},
                                              {"mysql", Store::kMysql},
                                              {"redis", Store::kRedis},
                                              {"command", Store::kCommand}}),
                  .folder = base};
  std::vector<std::string> keys = ReadCache(setting, spec);
  keys.insert(keys.end(), {"type", "key", "columns", "connections", "timeout"});
  if (spec.store == Store::kCommand) {
    keys.emplace_back("command");
  } else {
    std::ranges::move(ReadPick(setting, spec), std::back_inserter(keys));
    keys.insert(keys.end(), {"url", spec.store == Store::kRedis ? "prefix" : "table"});
    if (spec.store == Store::kRedis) keys.emplace_back("format");
  }
  setting.AllowKeys(keys);
  spec.columns = ReadColumns(setting);
  if (spec.store == Store::kCommand) {
    spec.hosts = {setting.Require("command", "python lookup.py").Text()};
  } else {
    ReadHosts(setting, spec);
  }
  if (const auto count = setting.Find("connections"))
    spec.connections =
        ReadCount(*count, kMaxConnections, "Give how many requests may be in flight.");
  if (const auto timeout = setting.Find("timeout")) spec.timeout = ReadPeriod(*timeout);
  return spec;
}

}  // namespace

void ReadLookups(std::span<const Setting::Entry> entries, const std::filesystem::path& base,
                 Functions& functions) {
  std::set<std::string> names;
  for (const auto& [name, setting] : entries) {
    if (!names.insert(FoldCase(name.Text())).second)
      name.Refuse("SQL ignores case, so another lookup has this name", "Rename one of them.");
    AddLookup(ReadLookup(name.Text(), setting, base), setting.Place(), functions);
  }
}

}  // namespace headwater
