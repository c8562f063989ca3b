#pragma once

#include <memory>
#include <string_view>

#include "client/postgres/connection.h"
#include "model/position.h"
#include "model/source_reader.h"

// Relates what queries see to transactions and positions in the log.
namespace headwater::postgres {

// Reads the text of a pg_snapshot. The view takes the 32-bit transaction ids of the log, and is
// right for those within two billion of its own.
std::shared_ptr<const ReadView> ParseSnapshot(std::string_view text);

// An SQL expression for where the last record in the log ends, flushed or not. The insert position
// differs from it by a header when that record fills its page, and no stream would arrive there.
extern const std::string_view kLogEndSql;

// Sees to it that the server flushes its log up to `end` soon, even if nobody writes again.
void FlushSoon(Connection& connection, const LogPosition& end, const LogPosition& flushed);

// A position past every transaction committed so far, which a stream will reach soon.
LogPosition ReachableLogEnd(Connection& connection);

// Waits until every transaction that has written something by now has ended and is visible.
void AwaitRunningTransactions(Connection& connection);

}  // namespace headwater::postgres
