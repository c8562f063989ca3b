#pragma once

#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "base/error.h"
#include "derive/derived_spec.h"
#include "sync/source_record.h"
#include "sync/source_spec.h"

namespace headwater {

// All derived tables share one record, under this name. A table's `progress` there is when its
// process last reported, in microseconds.
inline constexpr const char* kDerivedRecord = "derived tables";

struct DeriveOptions {
  int threads = 1;  // How many chains move at once.
  bool once = false;
  bool standby = false;
  bool keeps_no_past = false;  // See DeriveContext.
};

// Keeps the tables until `stop`, or with `once` until they have all that their inputs have. Returns
// why tables are stopped, which it has also logged.
std::vector<Error> Derive(std::span<const DerivedSpec> tables, const SyncContext& context,
                          const DeriveOptions& options, const std::stop_token& stop);

// Whether the entry of that record is of a process that is running.
bool IsKept(const TableRecord& entry);

}  // namespace headwater
