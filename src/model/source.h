#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/units.h"
#include "model/change_stream.h"
#include "model/schema.h"
#include "model/source_reader.h"
#include "model/table_name.h"

namespace headwater {

struct TableRequest {
  TableName table;
  std::vector<std::string> key;  // Empty for the source's own.

  // Whether a column is to be read. Unset, all are. The key's columns are read regardless.
  std::function<bool(std::string_view column)> wants;

  // Columns to deliver as the text that the source prints for them, whatever their type.
  std::set<std::string> as_text;

  // Columns that are masked or excluded, which no rename may bring to light; and, in lower case,
  // those by which rows are filtered, masked or cast.
  std::set<std::string> hidden;
  std::set<std::string> shaping;
};

struct TableDescription {
  Schema schema;  // Of the batches delivered. Only the key is required; field ids are unset.
  std::vector<std::string> all_columns;  // Read or not.

  // Of those read, by name. Each is positive, and stays with its column through a rename.
  std::map<std::string, int64_t> column_ids;

  std::vector<std::string> notices;  // Such as a column that cannot be followed.
};

// How far the rows that a table had, and its log since, give the rows that it has now.
enum class Continuity {
  kWhole,
  kNeedsCopy,  // The log can be read, but does not tell all.
  kBroken,     // The log so far is of no use.
};

// What has become of a table since it was last observed.
struct TableChange {
  Continuity continuity = Continuity::kWhole;
  std::vector<std::string> causes;  // Each change of its definition, such as a column's rename.
};

// Where a table was left.
struct TableHistory {
  std::string shape;  // See TableCheck. Empty for a table that is yet to be copied.
  LogPosition position{};
  bool afresh = false;    // It is to be copied from the log's end on, so a gap does not matter.
  bool reshaped = false;  // It was left for a Reshaping.

  // For a table that is yet to be copied: where the user would have it begin instead.
  std::string start_at;
};

struct FollowedTable {
  TableHandle handle{};
  TableDescription description;
  std::string shape;
  TableChange change;
  bool same_table = false;           // As in the history, so its columns' ids mean the same.
  std::optional<LogPosition> start;  // The history's `start_at`, if it can begin there uncopied.
};

struct LogExtent {
  std::string name;               // For messages, such as `replication slot "headwater_app"`.
  std::string identity;           // Differs between logs whose positions cannot be compared.
  std::set<std::string> aliases;  // Other identities that this log may have been known by.
  std::string instance;  // Equal only for one database of one running server, and not for a clone.

  // The earliest position that can be streamed from. Empty if the log is not being kept for us;
  // `why_lost` then finishes a sentence that begins with `name`, such as "does not exist".
  std::optional<LogPosition> start;
  std::string why_lost;

  LogPosition end{};  // Past every transaction committed so far. The stream will reach it.

  // Set for a log that the server expires by its own rules, whatever we acknowledge. It says why a
  // table cannot go on from a position, or nothing if it can. The stream itself then checks that
  // this is the log that was read before.
  std::function<std::optional<std::string>(const LogPosition&)> find_gap;
  bool is_kept_for_us() const { return !find_gap; }
};

struct TableCheck {
  // What the log does not tell about the table, in a versioned form of the source's own. Store it,
  // and pass it to Follow next time.
  std::string shape;

  std::optional<Reshaping> reshaping;

  // Only the stream can tell what a change did. Until it does, no snapshot is known to be exact.
  bool in_doubt = false;
};

// The source at one moment.
struct Observation {
  std::shared_ptr<const ReadView> view;
  LogPosition flushed{};  // A table that reaches this holds what was durably committed at `time`.
  Timestamp time;
  int64_t retained_bytes = 0;  // Of log, which the server keeps for us.
  std::map<TableHandle, TableCheck> tables;
};

// A connection to one shard of a database that has a log. One thread uses it. The streams and
// readers that it opens have connections of their own, and may outlive it. Every wait, theirs too,
// ends with kCancelled once the stop token it was made with is set.
//
// Follow each table, open the log, then stream.
class Source {
 public:
  virtual ~Source() = default;

  // The tables that a wildcard may match, in order.
  virtual std::vector<TableName> ListTables() = 0;

  // Changes nothing. Throws an input or config error, with its remedy, for a table that cannot be
  // followed exactly or whose publication would make the application's writes fail.
  virtual TableDescription Describe(const TableRequest& request) = 0;

  // Describes the table and sees to it that its changes reach the log. Throws like Describe, and
  // also an input error without a remedy if some of them since `history` may not have.
  virtual FollowedTable Follow(const TableRequest& request, const TableHistory& history) = 0;

  // What Follow would give, but for the handle. Changes nothing.
  virtual FollowedTable Preview(const TableRequest& request, const TableHistory& history) = 0;

  // Undoes what Follow did on the server, if that is ours to undo.
  virtual void Forget(const TableName& table) = 0;

  // With `create`, has the server keep its log for us from now on if it does not. Throws a conflict
  // while another process is streaming it.
  virtual LogExtent OpenLog(bool create) = 0;

  // The same for a log that may be in use. Changes nothing.
  virtual LogExtent PreviewLog() = 0;

  // Checks these tables in one round trip. It waits for no lock.
  virtual Observation Observe(std::span<const TableHandle> tables) = 0;

  // Streams from `start`, or from the log's start if that is later. Each table in `positions` gets
  // rows from its own position on; other tables get nothing. A delivery is full at `batch_bytes`.
  virtual std::unique_ptr<ChangeStream> Stream(const LogPosition& start,
                                               const std::map<TableHandle, LogPosition>& positions,
                                               int64_t batch_bytes) = 0;

  // Any thread may call this once all tables are followed.
  virtual std::unique_ptr<SourceReader> OpenReader() const = 0;
};

// A table that `init` has found.
struct SurveyedTable {
  TableName name;
  std::optional<Error> refusal;  // Set if its storage or key is unfit to be followed.
};

// One result of `doctor`.
struct Finding {
  enum class Level { kOk, kWarning, kProblem };

  Level level = Level::kOk;
  std::string message;
  std::string remedy;      // SQL where SQL can mend it.
  std::string rds_remedy;  // The same on Amazon RDS, if that differs.
};

}  // namespace headwater
