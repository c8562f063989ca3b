#include "source/postgres/postgres.h"

#include <algorithm>
#include <format>
#include <utility>

#include "client/postgres/connection.h"
#include "source/findings.h"
#include "source/postgres/column_types.h"
#include "source/postgres/describe.h"
#include "source/postgres/publication.h"
#include "source/postgres/reader.h"
#include "source/postgres/server_checks.h"
#include "source/postgres/shape_change.h"
#include "source/postgres/slot.h"
#include "source/postgres/standby_reader.h"
#include "source/postgres/stream.h"
#include "source/postgres/table_watch.h"
#include "source/postgres/visibility.h"

namespace headwater::postgres {
namespace {

constexpr const char* kObserve = "observe";

// The first row is about the server. One for each table of $2 follows, in that order.
constexpr std::string_view kObserveSql = R"(
  select 0 as place, pg_current_snapshot()::text, pg_current_wal_flush_lsn(),
         (extract(epoch from statement_timestamp()) * 1000000)::int8,
         (select pg_current_wal_lsn() - restart_lsn from pg_replication_slots
          where slot_name = $3::name)
  union all
  select place, {}::text, null, null, null
  from unnest($2::oid[]) with ordinality wanted(oid, place)
  order by place)";

class PostgresSource : public Source {
 public:
  PostgresSource(SourceOptions options, const std::stop_token& stop)
      : options_(std::move(options)), stop_(stop), connection_(options_.login, stop) {
    Findings::Require(CheckPrimary(connection_),
                      ErrorKind::kTransient);  // It may be being promoted.
    Findings::Require(CheckWalLevel(connection_));
    Findings::Require(CheckReplicationRight(connection_, options_.login, stop_));
    PrepareForCatalog(connection_);
    connection_.Prepare(kObserve,
                        std::format(kObserveSql, CatalogTableSql(connection_.major_version())));
  }

  std::vector<TableName> ListTables() override { return ListCatalogTables(connection_); }

  TableDescription Describe(const TableRequest& request) override {
    return DescribeNow(request, /*to_copy=*/true).description;
  }

  FollowedTable Preview(const TableRequest& request, const TableHistory& history) override {
    return Plan(request, history).followed;
  }

  FollowedTable Follow(const TableRequest& request, const TableHistory& history) override {
    Planned planned = Plan(request, history);
    if (!planned.described.catalog.publication.holds_table()) {
      Publish(connection_, options_, planned.described.catalog);
      planned = Plan(request, history);
    }
    planned.followed.handle = static_cast<TableHandle>(tables_.size());
    SourceTable& table = planned.described.table;
    watches_.emplace_back(request, options_.publication, std::move(planned.shape),
                          table.partitioned);
    tables_.push_back(std::make_shared<const SourceTable>(std::move(table)));
    return std::move(planned.followed);
  }

  void Forget(const TableName& table) override {
    if (const auto catalog = ReadCatalogTable(connection_, table, options_.publication))
      Unpublish(connection_, options_, *catalog);
  }

  LogExtent OpenLog(bool create) override {
    LogExtent log = OpenSlot(connection_, options_, create, stop_);
    opened_at_ = log.start;
    if (tables_.empty()) known_until_ = log.end;
    return log;
  }

  LogExtent PreviewLog() override {
    return ExtentOf(connection_, options_.slot, ReadSlot(connection_, options_.slot));
  }

  Observation Observe(std::span<const TableHandle> tables) override {
    std::string oids;
    for (const TableHandle table : tables)
      oids += std::format("{}{}", oids.empty() ? "" : ",", tables_[std::to_underlying(table)]->oid);
    const Result seen = connection_.QueryPrepared(
        kObserve, {{options_.publication}, {"{" + oids + "}"}, {options_.slot}});
    Observation observation{.view = ParseSnapshot(seen.View(0, 1)),
                            .flushed = ParseLogPosition(seen.View(0, 2)),
                            .time = Timestamp(Duration(seen.Int(0, 3))),
                            .retained_bytes = seen.Int(0, 4)};
    for (int row = 1; const TableHandle table : tables) {
      observation.tables[table] = watches_[std::to_underlying(table)].Check(
          seen.View(row++, 1), *observation.view, log_end_);
    }
    return observation;
  }

  std::unique_ptr<ChangeStream> Stream(const LogPosition& start,
                                       const std::map<TableHandle, LogPosition>& positions,
                                       int64_t batch_bytes) override {
    const std::optional<Slot> slot = ReadSlot(connection_, options_.slot);
    // The server would silently start later than asked, past changes that nobody knows are missing.
    if (!slot || !slot->confirmed || (opened_at_ && slot->confirmed != opened_at_)) {
      throw Error(ErrorKind::kTransient, SlotTitle(options_.slot) + " changed while we opened it");
    }
    StreamPlan plan{.confirmed = *slot->confirmed,
                    .start = std::max(start, *slot->confirmed),
                    .binary = CanSendBinary(connection_),
                    .batch_bytes = batch_bytes};
    for (const auto& [handle, position] : positions) {
      const size_t at = std::to_underlying(handle);
      const Shape& shape = watches_.at(at).shape();
      plan.tables.push_back(
          {handle, tables_[at], position, watches_[at].witness(), shape.layout,
           position < shape.earlier_until ? std::optional(shape.earlier) : std::nullopt,
           std::max(shape.earlier_until, known_until_)});
      plan.binary &= std::ranges::all_of(tables_[at]->columns, ReadsBinary, &SourceColumn::type);
    }
    opened_at_.reset();
    return OpenStream(options_, plan, stop_);
  }

  std::unique_ptr<SourceReader> OpenReader() const override {
    return options_.copy_from
               ? MakeStandbyReader(options_.login, *options_.copy_from, tables_, stop_)
               : MakeReader(options_.login, tables_, stop_);
  }

 private:
  struct Planned {
    DescribedTable described;
    Shape shape;
    FollowedTable followed;
  };

  DescribedTable DescribeNow(const TableRequest& request, bool to_copy) {
    return DescribeTable(connection_, options_, request,
                         FindTable(connection_, options_, request.table), to_copy);
  }

  Planned Plan(const TableRequest& request, const TableHistory& history) {
    const bool continues = !history.shape.empty() && !history.afresh;
    Planned planned{DescribeNow(request, /*to_copy=*/!continues)};
    planned.shape = Shape::Of(planned.described.catalog, request, planned.described.key);
    planned.followed.description = planned.described.description;
    if (!history.shape.empty()) Continue(Shape::Parse(history.shape), request, history, planned);
    if (!continues) planned.followed.change.continuity = Continuity::kBroken;
    planned.followed.shape = planned.shape.ToString();
    return planned;
  }

  void Continue(const Shape& before, const TableRequest& request, const TableHistory& history,
                Planned& planned) {
    const CatalogTable& catalog = planned.described.catalog;
    Shape& now = planned.shape;
    const ShapeChange change = Compare(before, now, catalog);
    planned.followed.change = change;
    planned.followed.same_table = now.oid() == before.oid();
    if (planned.followed.same_table &&
        CheckNamedColumns(now.name, NamedColumns(before), NamedColumns(now), request,
                          planned.described.key))
      planned.followed.change.continuity = std::max(change.continuity, Continuity::kNeedsCopy);
    if (history.afresh) return;
    if (!planned.followed.same_table) {
      if (now.name == before.name) return;
      throw Error(ErrorKind::kInput,
                  std::format("it is a copy of {}, and not of {}", before.name, now.name));
    }
    CheckStillPublished(before, now, catalog);
    if (change.continuity == Continuity::kBroken) return;
    // The watch needs the old files to tell what the truncation was.
    if (change.truncation) now.relations = before.relations;
    const bool still_earlier = history.position < before.earlier_until;
    if (!still_earlier && now.layout == before.layout) return;
    now.earlier = still_earlier ? before.earlier : before.layout;
    now.earlier_until = before.earlier_until;
    if (now.layout == before.layout) return;
    now.earlier_until = log_end_();
    if (MayBeMisread(now.earlier, now.layout))
      planned.followed.change.continuity = Continuity::kNeedsCopy;
  }

  SourceOptions options_;
  std::stop_token stop_;
  Connection connection_;
  TableWatch::LogEnd log_end_ = [this] { return ReachableLogEnd(connection_); };
  std::optional<LogPosition> opened_at_;  // The start that OpenLog gave, until it is streamed.
  LogPosition known_until_;               // The end that it gave before any table was followed.

  // By handle.
  SourceTables tables_;
  std::vector<TableWatch> watches_;
};

}  // namespace

std::unique_ptr<Source> Connect(const SourceOptions& options, const std::stop_token& stop) {
  return std::make_unique<PostgresSource>(options, stop);
}

}  // namespace headwater::postgres
