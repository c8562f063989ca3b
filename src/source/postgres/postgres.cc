#include "source/postgres/postgres.h"

#include <algorithm>
#include <format>
#include <utility>

#include "client/postgres/connection.h"
#include "source/postgres/column_types.h"
#include "source/postgres/describe.h"
#include "source/postgres/publication.h"
#include "source/postgres/reader.h"
#include "source/postgres/server_checks.h"
#include "source/postgres/slot.h"
#include "source/postgres/stream.h"
#include "source/postgres/table_watch.h"
#include "source/postgres/visibility.h"

namespace headwater::postgres {
namespace {

constexpr const char* kObserve = "observe";

// The first row is about the server. One for each table of $2 follows, in that order.
constexpr std::string_view kObserveSql = R"(
  select 0 as place, pg_current_snapshot()::text, pg_current_wal_flush_lsn(),
         (extract(epoch from statement_timestamp()) * 1000000)::int8
  union all
  select place, {}::text, null, null from unnest($2::oid[]) with ordinality wanted(oid, place)
  order by place)";

void Require(const std::optional<Finding>& problem) {
  if (!problem) return;
  throw Error(ErrorKind::kConfig, problem->message,
              std::format("{}\nOn RDS: {}", problem->remedy, problem->rds_remedy));
}

class PostgresSource : public Source {
 public:
  PostgresSource(SourceOptions options, const std::stop_token& stop)
      : options_(std::move(options)), stop_(stop), connection_(options_.url, stop) {
    Require(CheckPrimary(connection_));
    Require(CheckWalLevel(connection_));
    Require(CheckReplicationRight(connection_, options_.url, stop_));
    PrepareForCatalog(connection_);
    connection_.Prepare(kObserve,
                        std::format(kObserveSql, CatalogTableSql(connection_.major_version())));
  }

  TableDescription Describe(const TableRequest& request) override {
    return DescribeToCopy(request).description;
  }

  FollowedTable Follow(const TableRequest& request, const std::string& shape) override {
    if (!shape.empty()) return Resume(request, Shape::Parse(shape));
    DescribedTable described = DescribeToCopy(request);
    if (!described.catalog.publication.holds_table()) {
      Publish(connection_, options_, described.catalog);
      described = DescribeToCopy(request);
    }
    Shape first = Shape::Of(described.catalog, request, described.key);
    return Add(request, std::move(first), std::move(described));
  }

  LogExtent OpenLog(bool create) override {
    LogExtent log = OpenSlot(connection_, options_, create, stop_);
    opened_at_ = log.start;
    return log;
  }

  Observation Observe() override {
    std::string oids;
    for (const auto& table : tables_)
      oids += std::format("{}{}", oids.empty() ? "" : ",", table->oid);
    const Result seen =
        connection_.QueryPrepared(kObserve, {{options_.publication}, {"{" + oids + "}"}});
    Observation observation{.view = ParseSnapshot(seen.View(0, 1)),
                            .flushed = ParseLogPosition(seen.View(0, 2)),
                            .time = Timestamp(Duration(seen.Int(0, 3)))};
    for (int at = 0; at < std::ssize(watches_); ++at) {
      observation.tables[static_cast<TableHandle>(at)] =
          watches_[at].Check(seen.View(at + 1, 1), *observation.view, log_end_);
    }
    return observation;
  }

  std::unique_ptr<ChangeStream> Stream(
      LogPosition start, const std::map<TableHandle, LogPosition>& positions) override {
    const std::optional<Slot> slot = ReadSlot(connection_, options_.slot);
    // The server would silently start later than asked, past changes that nobody knows are missing.
    if (!slot || !slot->confirmed || (opened_at_ && slot->confirmed != opened_at_)) {
      throw Error(ErrorKind::kTransient, SlotTitle(options_.slot) + " changed while we opened it");
    }
    StreamPlan plan{.confirmed = *slot->confirmed,
                    .start = std::max(start, *slot->confirmed),
                    .binary = CanSendBinary(connection_)};
    for (const auto& [handle, position] : positions) {
      const size_t at = std::to_underlying(handle);
      plan.tables.push_back({handle, tables_.at(at), position, watches_[at].witness()});
      plan.binary &= std::ranges::all_of(tables_[at]->columns, ReadsBinary, &SourceColumn::type);
    }
    opened_at_.reset();
    return OpenStream(options_, plan, stop_);
  }

  std::unique_ptr<SourceReader> OpenReader() const override {
    return MakeReader(options_.url, tables_, stop_);
  }

 private:
  DescribedTable DescribeToCopy(const TableRequest& request) {
    return DescribeTable(connection_, options_, request,
                         FindTable(connection_, options_, request.table), /*to_copy=*/true);
  }

  // Publishes nothing: a table that has left the publication has missed changes.
  FollowedTable Resume(const TableRequest& request, Shape shape) {
    std::optional<CatalogTable> catalog =
        ReadCatalogTable(connection_, request.table, options_.publication);
    if (!catalog) {
      throw Error(ErrorKind::kInput, request.table.ToString() + " was dropped or renamed");
    }
    CheckShape(shape, *catalog, request);
    DescribedTable described =
        DescribeTable(connection_, options_, request, *std::move(catalog), /*to_copy=*/false);
    if (described.key != shape.key) {
      throw Error(ErrorKind::kInput, std::format("the key of {} changed", described.table.name));
    }
    return Add(request, std::move(shape), std::move(described));
  }

  FollowedTable Add(const TableRequest& request, Shape shape, DescribedTable described) {
    watches_.emplace_back(request, options_.publication, std::move(shape), described.catalog,
                          log_end_);
    tables_.push_back(std::make_shared<const SourceTable>(std::move(described.table)));
    return {static_cast<TableHandle>(tables_.size() - 1), std::move(described.description)};
  }

  SourceOptions options_;
  std::stop_token stop_;
  Connection connection_;
  TableWatch::LogEnd log_end_ = [this] { return ReachableLogEnd(connection_); };
  std::optional<LogPosition> opened_at_;  // The start that OpenLog gave, until it is streamed.

  // By handle.
  std::vector<std::shared_ptr<const SourceTable>> tables_;
  std::vector<TableWatch> watches_;
};

}  // namespace

std::unique_ptr<Source> Connect(const SourceOptions& options, const std::stop_token& stop) {
  return std::make_unique<PostgresSource>(options, stop);
}

}  // namespace headwater::postgres
