#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "pipeline/config.h"
#include "table/erase.h"

// These work beside a running process too.
namespace headwater::api {

struct Compacted {
  size_t files_before = 0;  // Data and delete files.
  size_t files_after = 0;
  size_t deleted_files = 0;
};

// Rewrites small files and those with deleted rows, thins snapshots, and deletes the files whose
// grace is over.
Compacted Compact(const Config& config, const std::string& table);

bool Exists(const Config& config, const std::string& table);

// The name of the table that holds its bad records, if it has had any.
std::optional<std::string> RejectsOf(const Config& config, const std::string& table);

// `where` first deletes the rows that meet it, unless the table mirrors a database.
// The table comes first, and then each that is derived from it.
std::vector<std::pair<std::string, Erasure>> Erase(const Config& config, const std::string& table,
                                                   const std::optional<std::string>& where);

}  // namespace headwater::api
