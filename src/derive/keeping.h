#pragma once

#include "derive/computation.h"
#include "derive/output.h"

namespace headwater {

// Rows that a derived table has.
struct StoredRows {
  const iceberg::Table& table;
  const FileSet& files;
  const RowSet& rows;

  // They are of the same program and the same snapshots as those that are being computed.
  bool are_current = false;
};

// Whether a column's stored values can be read as the wanted type.
bool GoesOn(const Schema& stored, const Field& wanted);

// Under `on_change: keep`: the identities of the root's rows that have changed or gone, sorted.
std::vector<KeyHash> GoneIdentities(const Computation& computation);

// The stored rows that came of those, and are to keep nothing.
RowSet StaleRows(const Computation& computation, Output& output);

// Under `on_change: keep`, has the select take what was looked up from the stored row of each key.
// Returns the table that it adds for that, if any, which outlives `stored`.
Statement::Rows KeepLookedUp(const Program& program, const StoredRows& stored, Select& select);

}  // namespace headwater
