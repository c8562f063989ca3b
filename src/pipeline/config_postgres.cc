#include <xxhash.h>

#include <algorithm>
#include <format>
#include <functional>

#include "pipeline/config_parts.h"
#include "sync/shard_state.h"

namespace headwater {
namespace {

constexpr size_t kMaxPostgresNameBytes = 63;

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

}  // namespace

// A slot's name must be unique on its server, which may hold many shards.
postgres::SourceOptions ReadPostgresHost(const HostSetting& host) {
  postgres::SourceOptions options{
      .login = {host.url.Text()},
      .slot = DefaultSlotName(host.name == kDefaultName ? host.source_name
                                                        : host.source_name + "_" + host.name),
      .publication = DefaultSlotName(host.source_name)};
  if (const auto command = host.Find("password_command"))
    options.login.password_command = command->Text();
  if (const auto standby = host.Find("copy_from"))
    options.copy_from = {standby->Text(), options.login.password_command};
  if (const auto slot = host.Find("slot")) {
    options.slot = slot->Text();
    options.owns_slot = false;
    if (!IsSlotName(options.slot)) {
      slot->Refuse(slot->Shown() + " is not the name of a replication slot",
                   "Postgres allows up to 63 lower-case letters, digits and underscores.");
    }
  }
  if (const auto publication = host.Find("publication")) {
    options.publication = publication->Text();
    options.owns_publication = false;
    if (options.publication.size() > kMaxPostgresNameBytes)
      publication->Refuse("the name is too long", "Postgres keeps only the first 63 bytes.");
  }
  return options;
}

}  // namespace headwater
