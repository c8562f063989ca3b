#include "source/postgres/standby_reader.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "source/postgres/slot.h"
#include "source/postgres/visibility.h"

namespace headwater::postgres {
namespace {

using namespace std::chrono_literals;

// A standby's snapshots do not list their running transactions, but it makes commits visible in the
// order of the log. It may see a few more than this says, and applying those again is harmless.
class ReplayView : public ReadView {
 public:
  explicit ReplayView(const LogPosition& replayed) : replayed_(replayed) {}
  bool Sees(const TransactionMark& transaction) const override {
    return transaction.position < replayed_;
  }

 private:
  LogPosition replayed_;
};

LogPosition Flushed(Connection& primary) {
  return ParseLogPosition(primary.Execute("select pg_current_wal_flush_lsn()").View(0, 0));
}

[[noreturn]] void RefuseStandby() {
  throw Error(ErrorKind::kConfig, "copy_from does not lead to a physical standby of this database",
              "Correct it, or remove it to copy from the primary.");
}

void AwaitReplay(Connection& standby, const LogPosition& position) {
  const auto log_at = std::chrono::steady_clock::now() + 2s;
  bool logged = false;
  for (Duration pause = 1ms;; pause = std::min<Duration>(2 * pause, 200ms)) {
    const Result replay =
        standby.Execute("select pg_last_wal_replay_lsn() where pg_is_in_recovery()");
    if (replay.rows() == 0) RefuseStandby();
    if (ParseLogPosition(replay.View(0, 0)) >= position) return;
    if (std::chrono::steady_clock::now() >= log_at && !std::exchange(logged, true))
      spdlog::info("the copy is waiting for the standby to replay {}", ToString(position));
    standby.Sleep(pause);
  }
}

class StandbyReader : public SourceReader {
 public:
  StandbyReader(const Login& primary, const Login& standby, const SourceTables& tables,
                const std::stop_token& stop)
      : primary_login_(primary),
        stop_(stop),
        primary_(MakeReader(primary, tables, stop)),
        standby_(MakeReader(standby, tables, stop, std::bind_front(&StandbyReader::Await, this))) {}

  LogPosition LogEnd() override { return primary_->LogEnd(); }
  void AwaitRunningTransactions() override { primary_->AwaitRunningTransactions(); }
  std::vector<CopyRange> PlanCopy(TableHandle table) override { return primary_->PlanCopy(table); }

  PrefixChunk ReadKeys(TableHandle table, std::span<const std::string> source_keys,
                       int64_t max_bytes) override {
    return primary_->ReadKeys(table, source_keys, max_bytes);
  }

  // Whatever has been streamed is flushed, and so is whatever the standby has.
  std::optional<PrefixChunk> ReadRange(TableHandle table, const CopyRange& range,
                                       int64_t max_bytes) override {
    std::optional<PrefixChunk> read = standby_->ReadRange(table, range, max_bytes);
    if (read) {
      read->chunk.view = std::make_shared<ReplayView>(floor_);
      read->chunk.end = std::max(floor_, Flushed(*clock_));
    }
    return read;
  }

 private:
  // It is the reading connection that is asked, since one url may lead to several standbys.
  void Await(Connection& standby) {
    // The first floor is not before any table's first position, flushed or not.
    if (!clock_) floor_ = ReachableLogEnd(clock_.emplace(primary_login_, stop_));
    CheckStandby(*clock_, standby);
    floor_ = std::max(floor_, Flushed(*clock_));
    AwaitReplay(standby, floor_);
  }

  Login primary_login_;
  std::stop_token stop_;
  std::unique_ptr<SourceReader> primary_;
  std::unique_ptr<SourceReader> standby_;
  std::optional<Connection> clock_;  // Asks how far the primary's log has come.
  LogPosition floor_;
};

}  // namespace

std::unique_ptr<SourceReader> MakeStandbyReader(const Login& primary, const Login& standby,
                                                const SourceTables& tables,
                                                const std::stop_token& stop) {
  return std::make_unique<StandbyReader>(primary, standby, tables, stop);
}

void CheckStandby(Connection& primary, Connection& standby) {
  if (!standby.Execute("select pg_is_in_recovery()").Bool(0, 0) ||
      ReadLogIdentity(standby) != ReadLogIdentity(primary)) {
    RefuseStandby();
  }
}

}  // namespace headwater::postgres
