#pragma once

#include <memory>
#include <optional>
#include <string>

#include "model/shaper.h"
#include "model/source.h"
#include "sync/column_map.h"
#include "sync/source_record.h"
#include "sync/table_spec.h"

namespace headwater {

// Whether the error is the fault of one table, so that trying again would not help and the source's
// other tables can go on.
bool StopsOneTable(const Error& error);

// The columns that the spec would take from the table as it is now. Nothing if it would be refused.
std::optional<ColumnMap> Probe(const TableSpec& spec, const TableName& table, Source& source);

// Asks a host to follow one shard, and then holds the answer. It is made and read by the thread
// that keeps the tables, and run by the one that may wait for the host.
struct Enrolment {
  const TableSpec* spec = nullptr;
  std::string shard;
  TableName table;
  TableHistory history;
  bool may_start_afresh = false;  // If it cannot go on from its history.
  bool adopts_log = false;        // It goes on from the log's start, and is not copied.

  std::optional<Halt> refusal;  // If not, the rest is set.
  FollowedTable followed;
  std::unique_ptr<Shaper> shaper;
  ColumnMap columns;

  // A table that is refused is not published. With `preview`, none is.
  void Run(Source& source, bool preview);

  bool needs_new_position() const {
    return !refusal && followed.change.continuity == Continuity::kBroken;
  }
};

}  // namespace headwater
