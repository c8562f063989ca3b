#pragma once

#include <memory>
#include <stop_token>

#include "model/message_source.h"

namespace headwater::files {

// Hands over records as they come, and ends with the input.
std::unique_ptr<MessageReader> ReadStdin(size_t table, FormatOptions format, std::stop_token stop);

}  // namespace headwater::files
