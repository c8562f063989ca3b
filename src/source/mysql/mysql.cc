#include "source/mysql/mysql.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <format>
#include <utility>

#include "source/findings.h"
#include "source/mysql/describe.h"
#include "source/mysql/lookout.h"
#include "source/mysql/planner.h"
#include "source/mysql/reader.h"
#include "source/mysql/server_checks.h"
#include "source/mysql/stream.h"

namespace headwater::mysql {
namespace {

// A change of definition that skips the binlog is looked for in one table at a time.
constexpr Duration kLookInterval = std::chrono::seconds(1);

class MysqlSource : public Source {
 public:
  MysqlSource(SourceOptions options, const std::stop_token& stop)
      : options_(std::move(options)),
        server_(Server::Choose(options_.servers, stop)),
        frontier_(*server_),
        planner_(*server_),
        lookout_(options_.servers) {
    Findings::Require(CheckBinlog(*server_));
    Findings::Require(CheckRights(*server_));
    Findings::Require(CheckLogsWhatItApplies(*server_));
    if (options_.servers.size() > 1) spdlog::info("reading from {}", server_->login.Address());
  }

  std::vector<TableName> ListTables() override { return ListCatalogTables(server_->connection); }

  TableDescription Describe(const TableRequest& request) override {
    return DescriptionOf(*PlanReads(*server_, DescribeShape(*server_, request), request));
  }

  FollowedTable Preview(const TableRequest& request, const TableHistory& history) override {
    return planner_.Run(request, history).followed;
  }

  FollowedTable Follow(const TableRequest& request, const TableHistory& history) override {
    Planner::Plan plan = planner_.Run(request, history);
    plan.followed.handle = static_cast<TableHandle>(tables_.size());
    tables_.push_back(std::move(plan.table));
    watches_.push_back(
        {{plan.followed.shape}, plan.followed.change.continuity == Continuity::kBroken});
    return std::move(plan.followed);
  }

  void Forget(const TableName& /*table*/) override {}

  LogExtent OpenLog(bool /*create*/) override {
    if (server_->connection.Value(
            std::format("select get_lock({}, 1)", QuoteLiteral(options_.lock))) != "1") {
      throw Error(ErrorKind::kConflict,
                  std::format("the source is in use: session {} of the server holds its lock",
                              server_->connection.Value(std::format("select is_used_lock({})",
                                                                    QuoteLiteral(options_.lock)))),
                  "Stop the other `headwater run`.");
    }
    return PreviewLog();
  }

  LogExtent PreviewLog() override { return LogRange(*server_).ToExtent(); }

  Observation Observe(std::span<const TableHandle> tables) override {
    // From here on we ask often. If we stop, as when our machine dies, the lock should soon be
    // free.
    if (!committed_) server_->connection.Execute("set wait_timeout = 60");
    const Timestamp time(Duration(std::stoll(
        server_->connection.Value("select cast(unix_timestamp(now(6)) * 1000000 as signed)"))));
    const bool has_unseen = HasUnseenGtids();
    const Frontier::Glance glance = frontier_.Peek();
    committed_ = glance.committed;
    lookout_.Check(*server_, committed_->gtids());
    if (!tables_.empty() && Now() >= looked_at_ + kLookInterval) {
      looked_at_ = Now();
      tables_[++looks_ % tables_.size()]->is_suspect = true;
    }
    Observation observation{.view = glance.visible.ToView(),
                            .flushed = LogPosition(glance.committed.offset()),
                            .time = time};
    for (const TableHandle handle : tables) {
      const SourceTable& table = *tables_[std::to_underlying(handle)];
      TableCheck& check = watches_[std::to_underlying(handle)].check;
      if (has_unseen || (table.is_suspect.exchange(false) && !IsAsPlanned(table)))
        check.reshaping.emplace();
      observation.tables[handle] = check;
    }
    return observation;
  }

  std::unique_ptr<ChangeStream> Stream(const LogPosition& /*start*/,
                                       const std::map<TableHandle, LogPosition>& positions,
                                       int64_t batch_bytes) override {
    planner_.Close();
    const LogRange range(*server_);
    StreamPlan plan{
        .start = range.end(), .dialect = server_->MakeDialect(), .batch_bytes = batch_bytes};
    for (const auto& [handle, position] : positions) {
      const size_t at = std::to_underlying(handle);
      Bookmark bookmark = Bookmark::Of(position);
      if (range.FindGap(bookmark.StreamStart())) bookmark.last.reset();
      plan.start = plan.start.Intersection(bookmark.StreamStart());
      // Nothing has yet looked for statements between its description and its position.
      const Cursor& as_of = tables_[at]->shape.as_of;
      if (watches_[at].is_new && !range.FindGap(as_of)) plan.start = plan.start.Intersection(as_of);
      plan.tables.push_back({handle, tables_[at], std::move(bookmark)});
    }
    for (const auto& [name, is_trigger] : ListIndirections(server_->connection))
      plan.indirections.insert({Folded(name, server_->folds_names), is_trigger});
    return OpenStream(server_->login, std::move(plan), server_->stop);
  }

  std::unique_ptr<SourceReader> OpenReader() const override {
    return MakeReader(*server_, options_.copy_from, tables_);
  }

 private:
  struct Watch {
    TableCheck check;
    bool is_new = false;  // Its position is set anew on this connection.
  };

  bool IsAsPlanned(const SourceTable& table) {
    try {
      const auto now =
          ReadCatalogTable(server_->connection, table.shape.table.name, !server_->logs_cascades);
      return now && table.shape.Shows(*now);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kConfig) throw;
      return false;  // Following it again gives the same error.
    }
  }

  // Loading a dump sets gtid_purged to transactions that were never in the binlog.
  bool HasUnseenGtids() {
    return server_->by_gtid && committed_ &&
           !committed_->gtids().Has(server_->ReadGtids("gtid_purged"));
  }

  SourceOptions options_;
  std::unique_ptr<Server> server_;
  Frontier frontier_;
  Planner planner_;
  Lookout lookout_;
  std::optional<Cursor> committed_;  // At the last observation.
  Timestamp looked_at_ = Now();
  size_t looks_ = 0;

  // By handle.
  SourceTables tables_;
  std::vector<Watch> watches_;
};

}  // namespace

std::unique_ptr<Source> Connect(const SourceOptions& options, const std::stop_token& stop) {
  return std::make_unique<MysqlSource>(options, stop);
}

std::vector<SurveyedTable> Survey(const Login& login) {
  Connection connection(login, {});
  std::vector<SurveyedTable> tables;
  for (const TableName& name : ListCatalogTables(connection)) {
    if (!login.database.empty() && name.schema != login.database) continue;
    const std::optional<CatalogTable> table =
        ReadCatalogTable(connection, name, /*with_cascades=*/false);
    if (!table) continue;
    tables.push_back({name});
    try {
      CheckStorageAndKey(*table, {});
    } catch (const Error& refusal) {
      tables.back().refusal = refusal;
    }
  }
  return tables;
}

std::vector<std::string> Teardown(const SourceOptions& /*options*/) {
  return {"A MySQL server keeps nothing for Headwater, so there is nothing to drop."};
}

std::string ParsePosition(std::string_view text) { return Cursor::Parse(text).ToString(); }

}  // namespace headwater::mysql
