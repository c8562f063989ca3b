#include "api/requests.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "api/derived.h"
#include "api/read.h"
#include "api/with_table.h"
#include "base/retry.h"
#include "pipeline/run.h"
#include "sync/requests.h"
#include "sync/source_record.h"
#include "table/file_scan.h"

namespace headwater::api {
namespace {

using Kind = Request::Kind;

constexpr Duration kMinPoll = std::chrono::milliseconds(20);
constexpr Duration kMaxPoll = std::chrono::seconds(1);

const TableConfig& FindFollowed(const Config& config, const std::string& name) {
  const TableConfig& table = config.FindTable(name);
  if (table.derivation) {
    throw Error(ErrorKind::kConfig, table.name.ToString() + " is computed from other tables",
                "To compute it again, run `headwater backfill " + name + "`.");
  }
  if (table.source.empty()) {
    throw Error(ErrorKind::kConfig, table.name.ToString() + " has no source to be read again",
                "Name a table that has `from`.");
  }
  if (table.messages) {
    throw Error(
        ErrorKind::kConfig,
        table.name.ToString() + " takes messages, and its source has no rows to be read again",
        "To go on past a gap, run `headwater reattach " + table.source +
            "`. To take them all again, remove the table.");
  }
  return table;
}

Answer Ask(const Config& config, const std::string& source, const Request& request,
           const Waiting& waiting) {
  const auto store = Warehouse(config).store();
  SourceRecordFile record(store, config.warehouse, source);
  RequestBox box(store, config.warehouse, source);
  const std::string id = box.Put(request);
  RunOptions run{.once = true, .source = source, .on_progress = waiting.on_progress};
  if (!request.table.empty()) run.select = {request.table};

  bool has_run = false;
  bool has_waited = false;
  std::optional<Answer> answer;
  for (Duration pause = kMinPoll; !(answer = box.TakeAnswer(id));
       pause = std::min(pause * 5 / 4, kMaxPoll)) {
    if (waiting.stop.stop_requested()) {
      if (request.kind != Kind::kResync) box.Withdraw(id);
      throw Error(ErrorKind::kCancelled, "interrupted",
                  request.kind == Kind::kResync ? "The resync goes on with `headwater run`."
                                                : "Run it again.");
    }
    if (record.Load().is_fresh()) {
      if (!std::exchange(has_waited, true))
        spdlog::info("waiting for the process that follows {}", source);
      Pause(pause, waiting.stop);
    } else if (!std::exchange(has_run, true)) {
      RunPipeline(config, run, waiting.stop);
    } else {
      box.Withdraw(id);
      throw Error(ErrorKind::kInput, "the source could not be followed",
                  "Mend what is reported above, and run this again.");
    }
  }
  if (answer->error) throw Error(*answer->error);
  return *std::move(answer);
}

}  // namespace

Verification Verify(const Config& config, const std::string& table,
                    const std::optional<std::string>& shard, bool repair, const Waiting& waiting) {
  if (config.FindTable(table).derivation) {
    if (shard)
      throw Error(ErrorKind::kConfig, "a derived table has no shards", "Leave out --shard.");
    return VerifyDerived(config, table, repair, waiting);
  }
  const TableConfig& wanted = FindFollowed(config, table);
  if (wanted.keeps_changes) {
    throw Error(ErrorKind::kConfig,
                wanted.name.ToString() + " keeps changes, and no rows to compare",
                "Verify a table that has `keep: rows`.");
  }
  WithTable(config, table, [](auto&...) {});
  const Request request{repair ? Kind::kRepair : Kind::kVerify, wanted.name.ToString(),
                        shard.value_or("")};
  Verification found{Ask(config, wanted.source, request, waiting).verdict};
  if (!found.verdict.keys) return found;
  Schema schema{WithTable(config, table, [](const iceberg::Table& stored, const TableConfig&) {
    return KeyFields(stored.schema());
  })};
  schema.fields.insert(schema.fields.begin(), {Verdict::kDifferenceColumn, {TypeKind::kString}});
  // The key may have changed since.
  if (!found.verdict.keys->schema()->Equals(ToArrow(schema))) return found;
  found.keys = SelectAll(
      schema, [rest = found.verdict.keys]() mutable { return std::exchange(rest, nullptr); });
  return found;
}

int64_t Resync(const Config& config, const std::string& table,
               const std::optional<std::string>& shard, const Waiting& waiting) {
  const TableConfig& wanted = FindFollowed(config, table);
  return Ask(config, wanted.source, {Kind::kResync, wanted.name.ToString(), shard.value_or("")},
             waiting)
      .shards;
}

int64_t Reattach(const Config& config, const std::string& source,
                 const std::optional<std::string>& shard, const Waiting& waiting) {
  const SourceConfig& wanted = config.FindSource(source);
  return Ask(config, wanted.name, {Kind::kReattach, "", shard ? wanted.FindHost(*shard).name : ""},
             waiting)
      .shards;
}

bool Approve(const Config& config, const std::string& table) {
  const TableConfig& wanted = config.FindTable(table);
  if (wanted.source.empty() || wanted.messages) return false;
  const auto store = Warehouse(config).store();
  SourceRecord record = SourceRecordFile(store, config.warehouse, wanted.source).Load();
  const std::string name = wanted.name.ToString();
  if (std::ranges::none_of(record.tables[name].shards | std::views::values, [](const auto& shard) {
        return shard.halt && shard.halt->kind == Halt::Kind::kUnapproved;
      })) {
    return false;
  }
  RequestBox(store, config.warehouse, wanted.source).Put({Kind::kApprove, name});
  return true;
}

}  // namespace headwater::api
