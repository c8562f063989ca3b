#include "api/changes.h"

#include <arrow/api.h>

#include <array>
#include <format>
#include <memory>
#include <utility>

#include "api/history.h"
#include "api/with_table.h"
#include "base/arrow_status.h"
#include "table/feed.h"
#include "table/history.h"

namespace headwater::api {
namespace {

using Stops = std::vector<std::optional<iceberg::SnapshotId>>;

std::shared_ptr<arrow::RecordBatch> WithOperations(const Feed::Batch& batch) {
  constexpr std::array<std::string_view, 4> kNames = {"insert", "update_before", "update_after",
                                                      "delete"};
  arrow::StringBuilder names;
  for (const Feed::Kind kind : batch.kinds) Ok(names.Append(kNames[std::to_underlying(kind)]));
  return Ok(batch.rows->AddColumn(0, "_op", Ok(names.Finish())));
}

// The feeds from each stop to the next, one after another.
class Journey {
 public:
  Journey(const iceberg::Table& table, Stops stops, int64_t memory_bytes)
      : table_(table.Clone()), stops_(std::move(stops)), memory_bytes_(memory_bytes) {}

  std::shared_ptr<arrow::RecordBatch> Next() {
    while (true) {
      if (const auto batch = feed_ ? feed_->Next() : std::nullopt) return WithOperations(*batch);
      if (++next_ >= stops_.size()) return nullptr;
      const std::optional<iceberg::SnapshotId> from = stops_[next_ - 1];
      feed_.emplace(table_, from ? table_.Find(*from) : nullptr, *table_.Find(*stops_[next_]),
                    memory_bytes_);
    }
  }

 private:
  iceberg::Table table_;
  Stops stops_;
  int64_t memory_bytes_;
  size_t next_ = 0;
  std::optional<Feed> feed_;
};

Rows Travel(const Config& config, const TableConfig& wanted, const iceberg::Table& table,
            const Stops& stops) {
  Schema schema = table.schema();
  schema.fields.insert(schema.fields.begin(), {.name = "_op", .type = {TypeKind::kString}});
  schema.key.clear();
  const auto journey = std::make_shared<Journey>(table, stops, config.memory_limit / 4);
  Rows rows{.result = SelectAll(schema, [journey] { return journey->Next(); })};
  if (stops.empty()) return rows;
  const auto describe = [&](std::optional<iceberg::SnapshotId> id) {
    return id ? SnapshotReport::Of(table, *table.Find(*id)).ToString() : "the beginning";
  };
  rows.notes.push_back(std::format("{}: from {} to {}", wanted.name.ToString(),
                                   describe(stops.front()), describe(stops.back())));
  if (SnapshotReport::Of(table, *table.Find(*stops.back())).state == "copying") {
    rows.incomplete.push_back(wanted.name);
  }
  return rows;
}

}  // namespace

Rows Changes(const Config& config, const std::string& table, const std::string& since,
             const std::optional<std::string>& until) {
  return WithTable(config, table, [&](const iceberg::Table& stored, const TableConfig& wanted) {
    const iceberg::Snapshot& from = Resolve(stored, since);
    const iceberg::Snapshot& to = until ? Resolve(stored, *until) : *stored.current();
    if (to.sequence_number < from.sequence_number) {
      throw Error(ErrorKind::kConfig, "--until is before --since", "Swap them.");
    }
    return Travel(config, wanted, stored, {from.id, to.id});
  });
}

void Consume(const Config& config, const std::string& table, const std::string& consumer,
             const std::function<void(const Rows&)>& take) {
  WithTable(config, table, [&](iceberg::Table& stored, const TableConfig& wanted) {
    const Stops stops = BeginConsuming(stored, consumer);
    take(Travel(config, wanted, stored, stops));
    if (stops.size() > 1) FinishConsuming(stored, consumer, *stops.back());
  });
}

}  // namespace headwater::api
