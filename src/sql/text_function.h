#pragma once

#include "sql/scan_function.h"

namespace headwater {

// `failure` must outlive the database.
void RegisterTextFunction(duck::Connection* connection, TextFunction function,
                          ScanFailure& failure);

}  // namespace headwater
