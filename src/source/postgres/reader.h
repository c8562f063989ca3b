#pragma once

#include <functional>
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
// partitions. With `await_standby`, which it calls before each range, it is of a standby: it then
// reads only ranges, and leaves their `view` and `end` unset.
std::unique_ptr<SourceReader> MakeReader(Login login, SourceTables tables, std::stop_token stop,
                                         std::function<void(Connection&)> await_standby = {});

}  // namespace headwater::postgres
