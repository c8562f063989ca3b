#pragma once

#include <memory>
#include <optional>

#include "model/source_reader.h"
#include "source/mysql/server.h"
#include "source/mysql/source_table.h"

namespace headwater::mysql {

// Each read is one statement, which locks nothing. With a `replica`, ranges are read from there
// once it has caught up. It makes connections of its own.
std::unique_ptr<SourceReader> MakeReader(const Server& source, std::optional<Login> replica,
                                         SourceTables tables);

}  // namespace headwater::mysql
