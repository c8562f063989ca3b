#include "table/sweep.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/faults.h"
#include "base/thread_pool.h"
#include "iceberg/catalog.h"
#include "table/own_state.h"
#include "table/tombstones.h"

namespace headwater {
namespace {

using nlohmann::json;

constexpr size_t kDeletesAtOnce = 16;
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

void Sweep::Hurry(const iceberg::Table& earlier) { Mark(earlier, once_needed_.emplace()); }

void Sweep::Mark(const iceberg::Table& table, Names& needed) {
  const auto need = [&](std::string_view path) { return needed.emplace(NameOf(path)).second; };
  table.VisitPaths(need);
  for (const iceberg::Snapshot* snapshot : table.snapshots()) {
    for (const char* key : {kTombstonesKey, kTakenFilesKey})
      std::ranges::for_each(Tombstones::RunsOf(table, snapshot, key), need);
    for (const auto& [key, value] : OwnState(snapshot)) {
      if (key.ends_with(kInFileEnding)) need(value);
    }
  }
  const iceberg::Properties state = OwnState(LatestOwnSnapshot(table));
  for (const char* key : kPassingKeys) {
    if (state.contains(key)) need(state.at(key));
  }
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
  const auto collects = table->properties().find("gc.enabled");
  if (collects != table->properties().end() && collects->second == "false") {
    if (!once_needed_) return false;
    throw Error(ErrorKind::kConfig, "its property gc.enabled is false, so no file may be deleted",
                "Remove the property, if no other table or branch shares the files.");
  }
  Mark(*table, needed_);

  const Ledger before = ParseLedger(side.store->Get(side.location + "/" + kLedger).value_or(""));
  Ledger ledger;
  std::vector<std::string> waiting;
  const Timestamp now = Now();
  for (const std::string& path : paths) {
    if (needed_.contains(NameOf(path)) || MadeAt(path) > ToMillis(began_at_)) continue;
    const int64_t since = before.contains(path) ? before.at(path) : ToMillis(now);
    ledger[path] = since;
    (since <= ToMillis(now - grace_) ? due_ : waiting).push_back(path);
  }
  if (once_needed_) Hasten(waiting);
  if (ledger != before) {
    side.store->Replace(side.location + "/" + kLedger,
                        json{{"version", kLedgerVersion}, {"since", ledger}}.dump(
                            -1, ' ', false, json::error_handler_t::replace));
  }
  return !due_.empty();
}

// A manifest's name does not tell who wrote it, but an engine uploads its data first.
void Sweep::Hasten(const std::vector<std::string>& waiting) {
  const auto is_known = [this](const std::string& path) {
    return MadeAt(path) != 0 || once_needed_->contains(NameOf(path));
  };
  for (const std::string& path : waiting) {
    // Hadoop keeps a checksum beside each local file.
    if (path.starts_with("/data/") && !path.ends_with(".crc") && !is_known(path))
      spared_.push_back(location_ + path);
  }
  for (const std::string& path : waiting) {
    if (spared_.empty() || is_known(path)) due_.push_back(path);
  }
}

iceberg::MetadataEdit Sweep::Fence(const iceberg::Table& table) const {
  int64_t until = NumberProperty(table, kSweptProperty);
  for (const std::string& path : due_) until = std::max(until, MadeAt(path));
  return {.properties = {{kSweptProperty, std::to_string(until)}}};
}

size_t Sweep::Delete(const iceberg::Table& fenced, const std::stop_token& stop) {
  Mark(fenced, needed_);
  FaultPoint("sweep.delete", location_);
  std::erase_if(due_, [this](const std::string& path) { return needed_.contains(NameOf(path)); });
  const iceberg::SideFolder side = catalog_->side_folder();
  // One object that cannot be deleted must not keep the others.
  std::vector<std::future<void>> deletions;
  ThreadPool pool(std::min(due_.size(), kDeletesAtOnce));
  deletions.reserve(due_.size());
  for (const std::string& path : due_) {
    deletions.push_back(pool.Submit([&] {
      if (stop.stop_requested()) return;
      if (path.starts_with('/')) {
        store_->Delete(location_ + path);
      } else {
        side.store->Delete(side.location + "/" + path);
      }
    }));
  }
  for (std::future<void>& deletion : deletions) deletion.get();
  return due_.size();
}

}  // namespace headwater
