#pragma once

#include <optional>
#include <string>

#include "model/messages.h"
#include "pipeline/config.h"
#include "sql/database.h"

namespace headwater::api {

// What a derived table makes of the records on stdin, which are read as the result is. With no
// format they are an Arrow stream. Nothing if there are none, and the columns are not known.
std::optional<QueryResult> Map(const Config& config, const std::string& table,
                               std::optional<MessageFormat> format);

}  // namespace headwater::api
