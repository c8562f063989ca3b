#pragma once

#include <filesystem>
#include <string>

#include "api/starter_config.h"

namespace headwater::api {

// Writes a config for every table of the database, and returns what is in it. It changes nothing in
// the database, and throws a config error if the file exists.
StarterConfig Init(const std::string& url, const std::filesystem::path& file);

}  // namespace headwater::api
