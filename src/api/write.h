#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/config.h"
#include "pipeline/input_file.h"

namespace headwater::api {

struct WriteRequest {
  std::vector<std::string> files;
  InputOptions input;
  std::optional<bool> patch;            // By default, as the table's `merge` says.
  std::map<std::string, Type> columns;  // The types of new columns, beside those of the config.
};

struct Written {
  int64_t records = 0;
  int64_t passed_over = 0;  // Patches of rows that the table's source has not made.
  std::vector<Field> new_columns;
};

// Applies all the files in one commit, or none of them. It makes the table or adds columns as need
// be, and works beside other writers. In a table that has a source, it only patches columns of its
// own.
Written Write(const Config& config, const std::string& table, const WriteRequest& request);

}  // namespace headwater::api
