#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "model/source_reader.h"
#include "source/postgres/source_table.h"

namespace headwater::postgres {

// `tables` is indexed by handle. The reader connects when it is first used. Its ranges are pages of
// the table, or of one of its partitions.
std::unique_ptr<SourceReader> MakeReader(std::string url,
                                         std::vector<std::shared_ptr<const SourceTable>> tables,
                                         std::stop_token stop);

}  // namespace headwater::postgres
