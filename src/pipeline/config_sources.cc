#include <xxhash.h>

#include <algorithm>
#include <charconv>
#include <format>
#include <functional>
#include <map>
#include <utility>

#include "pipeline/config_parts.h"
#include "sync/shard_state.h"
#include "sync/source_spec.h"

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

int64_t ReadRate(const Setting& setting) {
  return ParseAtLeast(setting, "1KiB", "a size for each second", [](std::string_view text) {
    return ParseBytes(text.ends_with("/s") ? text.substr(0, text.size() - 2) : text);
  });
}

// Takes what `setting` gives, which is a source or one of its shards, over what `options` has.
void ReadHostSettings(const Setting& setting, postgres::SourceOptions& options) {
  if (const auto url = setting.Find("url")) options.login.url = url->Text();
  if (const auto command = setting.Find("password_command"))
    options.login.password_command = command->Text();
  if (const auto standby = setting.Find("copy_from"))
    options.copy_from = {standby->Text(), options.login.password_command};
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
}

// A slot's name must be unique on its server, which may hold many shards.
std::vector<HostConfig> ReadShards(const std::string& source, const Setting& shards,
                                   const postgres::SourceOptions& shared) {
  std::vector<HostConfig> hosts;
  std::map<std::string, std::string> names_by_url;
  for (const auto& [key, value] : shards.Entries()) {
    HostConfig& host = hosts.emplace_back(key.Text(), shared);
    if (host.name.contains('/'))
      key.Refuse("a shard's name cannot hold a slash",
                 "Name it like eu1, and give its url after it.");
    if (host.name != kDefaultName) host.postgres.slot = DefaultSlotName(source + "_" + host.name);
    if (value.is_map()) {
      value.AllowKeys({"url", "slot", "publication", "copy_from", "password_command"});
      value.Require("url", "postgres://user@host/database");
      ReadHostSettings(value, host.postgres);
    } else {
      host.postgres.login.url = value.Text();
    }
    if (const auto [first, is_new] = names_by_url.emplace(host.postgres.login.url, host.name);
        !is_new) {
      const Error error = SameDatabase(first->second, host.name);
      value.Refuse(error.what(), error.remedy());
    }
  }
  if (hosts.empty()) shards.Refuse("there is no shard", "Add one, such as `eu1: postgres://...`.");
  return hosts;
}

SourceConfig ReadSource(const std::string& name, const Setting& setting) {
  // Before the keys, since another kind of source has other keys.
  if (const auto type = setting.Find("type"); type && type->Text() != "postgres") {
    type->Refuse(type->Shown() + " is not supported", "The only type of source is postgres.");
  }
  setting.AllowKeys({"type", "url", "shards", "slot", "publication", "password_command",
                     "copy_from", "copy_workers", "copy_chunk_size", "copy_rate",
                     "max_retained_log"});
  setting.Require("type", "postgres");

  SourceConfig source{.name = name};
  postgres::SourceOptions options{.slot = DefaultSlotName(name),
                                  .publication = DefaultSlotName(name)};
  ReadHostSettings(setting, options);
  if (const auto shards = setting.Find("shards")) {
    Forbid(setting, {"url", "slot", "copy_from"}, "the source has shards",
           "Give it for each shard, as in `eu1: {url: ..., slot: ..., copy_from: ...}`.");
    source.has_shards = true;
    source.hosts = ReadShards(name, *shards, options);
  } else {
    setting.Require("url", "postgres://user@host/database");
    source.hosts = {{kDefaultName, std::move(options)}};
  }
  if (const auto workers = setting.Find("copy_workers"))
    source.copy_workers = ReadCopyWorkers(*workers);
  if (const auto size = setting.Find("copy_chunk_size"))
    source.copy_chunk_size = ReadSize(*size, "1KiB");
  if (const auto rate = setting.Find("copy_rate")) source.copy_rate = ReadRate(*rate);
  if (const auto size = setting.Find("max_retained_log"))
    source.max_retained_log = ReadSize(*size, "1KiB");
  return source;
}

}  // namespace

void ReadSources(std::span<const Setting::Entry> entries, Config& config) {
  std::map<std::pair<std::string, std::string>, std::string> sources_by_slot;
  for (const auto& [name, setting] : entries) {
    const SourceConfig& source = config.sources.emplace_back(ReadSource(name.Text(), setting));
    for (const HostConfig& host : source.hosts) {
      const auto [other, is_new] =
          sources_by_slot.try_emplace({host.postgres.login.url, host.postgres.slot}, source.name);
      if (is_new) continue;
      setting.Refuse(std::format("source \"{}\" uses the same slot", other->second),
                     "Give each source its own slot, or read all the tables from one source.");
    }
  }
}

}  // namespace headwater
