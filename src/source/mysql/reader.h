#pragma once

#include <memory>
#include <optional>
#include <stop_token>

#include "client/mysql/login.h"
#include "model/source_reader.h"
#include "source/mysql/source_table.h"

namespace headwater::mysql {

// Each read is one statement, which locks nothing. With a `replica`, ranges are read from there
// once it has caught up.
std::unique_ptr<SourceReader> MakeReader(Login login, std::optional<Login> replica,
                                         SourceTables tables, std::stop_token stop);

}  // namespace headwater::mysql
