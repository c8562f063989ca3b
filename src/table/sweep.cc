#include "table/sweep.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/faults.h"
#include "iceberg/catalog.h"
#include "table/own_state.h"
#include "table/tombstones.h"

namespace headwater {
namespace {

using nlohmann::json;

constexpr int kLedgerVersion = 1;
constexpr const char* kLedger = "unused.json";

// For each path, since when it has been unused, in milliseconds.
using Ledger = std::map<std::string, int64_t>;

// One that cannot be read only makes files wait their time again.
Ledger ParseLedger(const std::string& text) {
  try {
    const json stored = json::parse(text);
    return stored.at("version") == kLedgerVersion ? stored.at("since").get<Ledger>() : Ledger();
  } catch (const json::exception&) {
    return {};
  }
}

std::string_view NameOf(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace

Sweep::Sweep(const iceberg::Table& table, Duration grace)
    : catalog_(table.catalog()),
      store_(table.store()),
      location_(table.location()),
      grace_(grace) {}

void Sweep::Mark(const iceberg::Table& table) {
  const auto need = [this](std::string_view path) { return needed_.emplace(NameOf(path)).second; };
  table.VisitPaths(need);
  for (const iceberg::Snapshot* snapshot : table.snapshots()) {
    std::ranges::for_each(Tombstones::RunsOf(table, snapshot), need);
  }
  const iceberg::Properties state = OwnState(LatestOwnSnapshot(table));
  if (state.contains(kAwaitedKey)) need(state.at(kAwaitedKey));
}

bool Sweep::Find() {
  const iceberg::SideFolder side = catalog_->side_folder();
  std::vector<std::string> paths;
  for (const std::string& path : store_->List(location_ + "/data"))
    paths.push_back("/data/" + path);
  for (const std::string& path : store_->List(location_ + "/metadata")) {
    if (path.ends_with(".avro")) paths.push_back("/metadata/" + path);
  }
  for (const std::string& path : side.store->List(side.location)) {
    if (path != kLedger) paths.push_back(path);
  }
  const std::optional<iceberg::Table> table = iceberg::Table::Load(catalog_);
  if (!table) return false;
  Mark(*table);

  const Ledger before = ParseLedger(side.store->Get(side.location + "/" + kLedger).value_or(""));
  Ledger ledger;
  const Timestamp now = Now();
  for (const std::string& path : paths) {
    if (needed_.contains(NameOf(path)) || MadeAt(path) > ToMillis(began_at_)) continue;
    const int64_t since = before.contains(path) ? before.at(path) : ToMillis(now);
    ledger[path] = since;
    if (since <= ToMillis(now - grace_)) due_.push_back(path);
  }
  if (ledger != before) {
    side.store->Replace(side.location + "/" + kLedger,
                        json{{"version", kLedgerVersion}, {"since", ledger}}.dump(
                            -1, ' ', false, json::error_handler_t::replace));
  }
  return !due_.empty();
}

iceberg::MetadataEdit Sweep::Fence(const iceberg::Table& table) const {
  int64_t until = NumberProperty(table, kSweptProperty);
  for (const std::string& path : due_) until = std::max(until, MadeAt(path));
  return {.properties = {{kSweptProperty, std::to_string(until)}}};
}

size_t Sweep::Delete(const iceberg::Table& fenced) {
  Mark(fenced);
  FaultPoint("sweep.delete", location_);
  std::erase_if(due_, [this](const std::string& path) { return needed_.contains(NameOf(path)); });
  const iceberg::SideFolder side = catalog_->side_folder();
  for (const std::string& path : due_) {
    if (path.starts_with('/')) {
      store_->Delete(location_ + path);
    } else {
      side.store->Delete(side.location + "/" + path);
    }
  }
  return due_.size();
}

}  // namespace headwater
