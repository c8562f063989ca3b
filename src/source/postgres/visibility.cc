#include "source/postgres/visibility.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <format>
#include <utility>
#include <vector>

namespace headwater::postgres {
namespace {

using namespace std::chrono_literals;

class SnapshotView : public ReadView {
 public:
  SnapshotView(uint32_t next, std::vector<uint32_t> running)
      : next_(next), running_(std::move(running)) {
    std::ranges::sort(running_);
  }

  bool Sees(const TransactionMark& transaction) const override {
    const auto id = static_cast<uint32_t>(transaction.id);
    return static_cast<int32_t>(id - next_) < 0 && !std::ranges::binary_search(running_, id);
  }

 private:
  uint32_t next_;
  std::vector<uint32_t> running_;
};

void LogOldestTransaction(Connection& connection) {
  const Result oldest = connection.Execute(R"(
    select coalesce(
      (select 'the transaction of process ' || pid from pg_stat_activity
       where backend_xid = oldest limit 1),
      (select 'prepared transaction ' || quote_literal(gid) from pg_prepared_xacts
       where transaction = oldest),
      'transaction ' || oldest)
    from (select pg_snapshot_xmin(pg_current_snapshot())::xid) snapshot(oldest))");
  spdlog::info("the copy is waiting for {} to end", oldest.View(0, 0));
}

}  // namespace

// A segment's first page has a header of 40 bytes, and the others one of 24.
const std::string_view kLogEndSql = R"((
  select case when (inserted - '0/0') % pg_size_bytes(current_setting('wal_segment_size')) = 40
              then inserted - 40
              when (inserted - '0/0') % current_setting('wal_block_size')::int = 24
              then inserted - 24
              else inserted end
  from pg_current_wal_insert_lsn() inserted))";

std::shared_ptr<const ReadView> ParseSnapshot(std::string_view text) {
  // "xmin:xmax:running,running"
  std::vector<uint32_t> ids;
  const char* const end = text.data() + text.size();
  for (const char* at = text.data(); at != end;) {
    uint64_t id = 0;
    const auto [next, failure] = std::from_chars(at, end, id);
    Assert(failure == std::errc(), "a snapshot holds numbers");
    ids.push_back(static_cast<uint32_t>(id));
    at = next == end ? end : next + 1;
  }
  Assert(ids.size() >= 2, "a snapshot has its two bounds");
  return std::make_shared<SnapshotView>(ids[1], std::vector(ids.begin() + 2, ids.end()));
}

// The WAL writer flushes up to the last commit, and a transaction with an id writes one.
void FlushSoon(Connection& connection, const LogPosition& end, const LogPosition& flushed) {
  if (flushed < end) connection.Execute("select pg_current_xact_id()");
}

LogPosition ReachableLogEnd(Connection& connection) {
  const Result log =
      connection.Execute(std::format("select {}, pg_current_wal_flush_lsn()", kLogEndSql));
  const LogPosition end = ParseLogPosition(log.View(0, 0));
  FlushSoon(connection, end, ParseLogPosition(log.View(0, 1)));
  return end;
}

void AwaitRunningTransactions(Connection& connection) {
  const std::string ours = connection.Execute("select pg_current_xact_id()").Text(0, 0);
  const auto log_at = std::chrono::steady_clock::now() + 2s;
  bool logged = false;
  Duration pause = 2ms;
  while (!connection.Query("select pg_snapshot_xmin(pg_current_snapshot()) > $1::xid8", {{ours}})
              .Bool(0, 0)) {
    if (!logged && std::chrono::steady_clock::now() >= log_at) {
      LogOldestTransaction(connection);
      logged = true;
    }
    connection.Sleep(pause);
    pause = std::min<Duration>(2 * pause, 200ms);
  }
}

}  // namespace headwater::postgres
