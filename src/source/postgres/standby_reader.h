#pragma once

#include <memory>
#include <stop_token>

#include "model/source_reader.h"
#include "source/postgres/reader.h"

namespace headwater::postgres {

// Reads ranges from a physical standby, and all else from its primary.
std::unique_ptr<SourceReader> MakeStandbyReader(const Login& primary, const Login& standby,
                                                const SourceTables& tables,
                                                const std::stop_token& stop);

// Throws a config error unless one server is a standby of the other.
void CheckStandby(Connection& primary, Connection& standby);

}  // namespace headwater::postgres
