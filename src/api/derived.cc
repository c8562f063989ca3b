#include "api/derived.h"

#include <algorithm>
#include <format>
#include <utility>

#include "api/derived_table.h"
#include "api/read.h"
#include "api/upkeep.h"
#include "api/with_table.h"
#include "base/random.h"
#include "base/retry.h"
#include "derive/comparison.h"
#include "pipeline/run.h"
#include "pipeline/table_status.h"
#include "table/history.h"
#include "table/own_state.h"

namespace headwater::api {
namespace {

constexpr Duration kPoll = std::chrono::milliseconds(100);

std::optional<Timestamp> ReadTime(const std::optional<std::string>& text) {
  if (!text) return std::nullopt;
  if (const std::optional<Timestamp> time = ParseTime(*text)) return time;
  throw Error(ErrorKind::kConfig, std::format("\"{}\" is not a time", *text),
              "Write 2026-01-31, 2026-01-31T08:00:00Z, or 10d for ten days ago.");
}

void SetRequest(iceberg::Table& table, const std::optional<std::string>& request) {
  Retrying(table, [&] { table.Edit({.properties = {{BackfillRequest::kProperty, request}}}); });
}

void RefusePaused(const iceberg::Table& table) {
  if (IsPaused(table))
    throw Error(ErrorKind::kInput, "it is paused", "Let it go on with `headwater resume`.");
}

void AwaitBackfill(const Config& config, const DerivedTableSpec& derived, iceberg::Table& table,
                   const BackfillRequest& request, const Waiting& waiting) {
  for (bool has_run = false; !waiting.stop.stop_requested();) {
    const TableStatus status =
        StatusReader(config, derived.warehouse, derived.lineage).Of(derived.wanted);
    table = table.Reload();
    if (!request.IsOpen(DerivedState::Read(table, table.current()).value())) return;
    if (BackfillRequest::Read(table).value_or(BackfillRequest()).id != request.id)
      throw Error(ErrorKind::kInput, "another backfill has taken its place",
                  "Run it again once that is done.");
    RefusePaused(table);
    if (status.running) {
      Pause(kPoll, waiting.stop);
    } else if (!std::exchange(has_run, true)) {
      RunPipeline(config, {.once = true, .select = {derived.spec().name}}, waiting.stop);
    } else {
      SetRequest(table, std::nullopt);
      throw Error(
          ErrorKind::kInput,
          status.error.empty() ? "its inputs do not stem from the same snapshots" : status.error,
          status.error.empty() ? "Bring them up to date with: headwater run --once"
                               : status.remedy);
    }
  }
  throw Error(ErrorKind::kCancelled, "interrupted",
              "Run it again, and it goes on. So does `headwater run`.");
}

}  // namespace

Explanation Explain(const Config& config, const std::string& table) {
  DerivedTableSpec derived(config, table);
  const DerivedSpec spec = derived.spec();
  std::erase_if(derived.specs, [&](const DerivedSpec& other) {
    return other.name != spec.name &&
           !std::ranges::contains(derived.lineage.Below(TableName::Parse(other.name)),
                                  derived.wanted.name);
  });
  const std::map<std::string, Program> programs = CompileAll(derived.specs);
  if (!programs.contains(spec.name))
    throw Error(ErrorKind::kInput, spec.name + ": the columns of its inputs are not known yet",
                "Have them created with: headwater run --once");
  return Explanation::Of(spec, programs.at(spec.name));
}

void Backfill(const Config& config, const std::string& table,
              const std::optional<std::string>& from, const std::optional<std::string>& to,
              const Waiting& waiting) {
  const DerivedTableSpec derived(config, table);
  BackfillRequest request{RandomUuid(), ReadTime(from), ReadTime(to)};
  if (request.to && request.to <= request.from)
    throw Error(ErrorKind::kConfig, "--to is not after --from", "Swap them.");
  WithTable(config, table, [&](iceberg::Table& stored, const TableConfig&) {
    const Computed computed(derived.spec(), stored.Clone(), waiting.stop);
    SliceToBackfill(computed.computation, request);
    RefusePaused(stored);
    const std::optional<BackfillRequest> earlier = BackfillRequest::Read(stored);
    if (earlier && earlier->from == request.from && earlier->to == request.to &&
        earlier->IsOpen(DerivedState::Read(stored, stored.current()).value())) {
      request = *earlier;
    } else {
      SetRequest(stored, request.Serialize());
    }
    AwaitBackfill(config, derived, stored, request, waiting);
  });
}

Verification VerifyDerived(const Config& config, const std::string& table, bool repair,
                           const Waiting& waiting) {
  const DerivedTableSpec derived(config, table);
  Comparison found = WithTable(config, table, [&](iceberg::Table& stored, const TableConfig&) {
    Computed computed(derived.spec(), std::move(stored), waiting.stop);
    return Compare(computed, SliceToBackfill(computed.computation, {}));
  });
  if (found.verdict.differences() == 0) return {found.verdict};
  if (repair) Backfill(config, table, {}, {}, waiting);
  found.key.fields.insert(found.key.fields.begin(),
                          {Verdict::kDifferenceColumn, {TypeKind::kString}});
  return {found.verdict, SelectAll(found.key, [rest = found.verdict.keys]() mutable {
            return std::exchange(rest, nullptr);
          })};
}

std::vector<std::string> DerivedFrom(const Config& config, const std::string& table) {
  std::vector<std::string> names;
  for (const TableName& name : Lineage(config).Below(config.FindTable(table).name)) {
    if (Exists(config, name.ToString())) names.push_back(name.ToString());
  }
  return names;
}

void ForgetPast(const Config& config, const std::vector<std::string>& derived) {
  // A table moves only once its inputs agree.
  const Lineage lineage(config);
  std::vector<std::string> moved = derived;
  for (size_t at = 0; at < moved.size(); ++at) {
    for (const TableName& input : lineage.InputsOf(TableName::Parse(moved[at]))) {
      if (lineage.RankOf(input) > 0 && !std::ranges::contains(moved, input.ToString()))
        moved.push_back(input.ToString());
    }
  }
  RunPipeline(config, {.once = true, .select = moved, .keeps_no_past = true}, {});
  for (const std::string& name : derived)
    DropIndexes(DerivedTableSpec(config, name).spec().cache_folder());
}

}  // namespace headwater::api
