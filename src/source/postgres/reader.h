#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "client/postgres/connection.h"
#include "model/source_reader.h"
#include "source/postgres/source_table.h"

namespace headwater::postgres {

// By handle.
using SourceTables = std::vector<std::shared_ptr<const SourceTable>>;

// The reader connects when it is first used. Its ranges are pages of the table, or of one of its
// partitions. One of a standby reads only ranges, and leaves their `view` and `end` unset.
std::unique_ptr<SourceReader> MakeReader(Login login, SourceTables tables, std::stop_token stop,
                                         bool of_standby = false);

}  // namespace headwater::postgres
