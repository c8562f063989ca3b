#include "source/postgres/slot_batches.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <format>
#include <utility>

#include "base/faults.h"
#include "source/postgres/visibility.h"
#include "source/postgres/wire.h"

namespace headwater::postgres {
namespace {

constexpr size_t kLongestSlotName = 63;
constexpr std::string_view kCopySuffix = "_catching_up";
constexpr size_t kCopyHeaderBytes = 19;

// One slot and one sender are left for others, and one more sender for our next stream. A copy of
// a failover slot would not wait for the standbys that the slot itself waits for.
constexpr std::string_view kRoomSql = R"(
  select (select count(*) + 2 from pg_replication_slots)
           <= current_setting('max_replication_slots')::int
     and (select count(*) + 2 from pg_stat_replication) <= current_setting('max_wal_senders')::int
     and not exists (select from pg_replication_slots s
                     where slot_name = {}
                        or slot_name = {} and to_jsonb(s) ->> 'failover' = 'true'
                           and current_setting('synchronized_standby_slots', true) <> ''))";

// Without these the server would keep the copy of a client that died until it has decoded the
// batch, or for hours if the client's machine is gone.
constexpr const char* kNoticeOurEndSql = R"(
  set client_connection_check_interval = '100ms';
  set tcp_keepalives_idle = 30;
  set tcp_keepalives_interval = 10;
  set tcp_keepalives_count = 3)";

// Before these releases, advancing a slot could let vacuum remove catalog rows that it still needs.
bool AdvancesSafely(const Connection& connection) {
  const int minor = connection.minor_version();
  switch (connection.major_version()) {
    case 14:
      return minor >= 18;
    case 15:
      return minor >= 13;
    case 16:
      return minor >= 9;
    case 17:
      return minor >= 5;
    default:
      return true;
  }
}

std::string SlotSql(const std::string& quoted_name) {
  return "select confirmed_flush_lsn, restart_lsn, pg_current_wal_flush_lsn() "
         "from pg_replication_slots where slot_name = " +
         quoted_name;
}

// From the row of SlotSql.
Backlog BacklogAt(const LogPosition& position, const Result& slot) {
  if (slot.rows() == 0 || slot.IsNull(0, 1)) return {};
  return {.ahead_bytes = BytesBetween(position, ParseLogPosition(slot.View(0, 2))),
          .reread_bytes = BytesBetween(ParseLogPosition(slot.View(0, 1)), position)};
}

}  // namespace

// A replication connection takes SQL too, and does not compete with the copy's readers for
// `max_connections` or the role's limit.
SlotBatches::SlotBatches(const SourceOptions& options, bool binary, const LogPosition& start,
                         const std::stop_token& stop)
    : connection_(options.login, stop, Protocol::kReplication),
      slot_(QuoteLiteral(options.slot)),
      copy_(QuoteLiteral(options.slot.substr(0, kLongestSlotName - kCopySuffix.size()) +
                         std::string(kCopySuffix))),
      plugin_options_(std::format("'proto_version', '1', 'publication_names', {}, 'binary', '{}'",
                                  QuoteLiteral(QuoteIdentifier(options.publication)), binary)),
      batch_start_(start) {}

std::unique_ptr<SlotBatches> SlotBatches::Open(const SourceOptions& options, bool binary,
                                               const LogPosition& start, const LogSample& streamed,
                                               const std::stop_token& stop) {
  std::unique_ptr<SlotBatches> batches(new SlotBatches(options, binary, start, stop));
  Connection& connection = batches->connection_;
  const Backlog backlog = BacklogAt(start, connection.Execute(SlotSql(batches->slot_)));
  if (!ShouldStartBatches(streamed, backlog) || !AdvancesSafely(connection) ||
      !batches->HasRoom()) {
    return nullptr;
  }
  batches->CopySlot();
  batches->Request(std::format("select pg_replication_slot_advance({}, '{}');", batches->copy_,
                               ToString(start)));
  return batches;
}

bool SlotBatches::HasRoom() {
  return connection_.Execute(std::format(kRoomSql, copy_, slot_)).Bool(0, 0);
}

void SlotBatches::CopySlot() {
  connection_.Execute(kNoticeOurEndSql);
  connection_.Execute(
      std::format("select pg_copy_logical_replication_slot({}, {}, true)", slot_, copy_));
}

// Left to itself, a batch ends with the record that is being flushed, and an idle server can leave
// that half done for 15 s.
void SlotBatches::Request(const std::string& first_statement) {
  const LogPosition limit =
      std::min(LogPosition{batch_start_.offset() + kBatchLogBytes}, ReachableLogEnd(connection_));
  connection_.Send(
      std::format("{} copy (select data from pg_logical_slot_get_binary_changes({}, '{}', {}, {})) "
                  "to stdout (format binary)",
                  first_statement, copy_, ToString(limit), kBatchMessages, plugin_options_));
  messages_ = 0;
  header_due_ = true;
  FaultPoint("postgres.batch");
}

std::optional<LogMessage> SlotBatches::Take() {
  if (finished_) return std::nullopt;
  while (!connection_.copying()) {
    if (!connection_.AwaitResult(Duration::zero())) return std::nullopt;
    Assert(connection_.NextResult().has_value(), "a request ends with a copy");
  }
  while (const std::optional<std::string_view> row = connection_.TakeCopyData()) {
    WireReader reader(*row, "a row of a batch of changes");
    if (std::exchange(header_due_, false)) reader.Bytes(kCopyHeaderBytes);
    if (reader.Read<int16_t>() < 0) continue;  // The trailer.
    const std::string_view bytes = reader.Bytes(reader.Read<uint32_t>());
    reader.ExpectEnd();
    if (bytes.empty()) reader.Fail();
    ++messages_;
    return LogMessage{.bytes = bytes};
  }
  if (connection_.copying()) return std::nullopt;
  return EndBatch();
}

LogMessage SlotBatches::EndBatch() {
  connection_.LastResult();
  const Result slot = connection_.Execute(SlotSql(copy_));
  Assert(slot.rows() == 1, "a temporary slot lasts as long as its session");
  const LogPosition end = ParseLogPosition(slot.View(0, 0));
  const LogSample batch{.log_bytes = BytesBetween(batch_start_, end), .messages = messages_};
  spdlog::debug("a batch of {} messages reached {}", messages_, ToString(end));
  batch_start_ = end;
  finished_ = !ShouldContinueBatches(batch, BacklogAt(end, slot));
  if (!finished_) Request();
  return {.position = end};
}

void SlotBatches::Receive(Clock::time_point deadline) {
  const Duration wait =
      std::max(std::chrono::ceil<Duration>(deadline - Clock::now()), Duration::zero());
  silence_ = connection_.AwaitInput(wait) ? Clock::duration::zero() : silence_ + wait;
  connection_.ReadInput();
}

}  // namespace headwater::postgres
