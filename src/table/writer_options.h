#pragma once

#include <filesystem>

#include "base/units.h"
#include "table/file_writer.h"
#include "table/fold.h"
#include "table/retention.h"

namespace headwater {

struct WriterOptions {
  std::filesystem::path cache_dir;
  FileOptions files;
  int64_t resident_index_bytes = 128 * kMiB;
  Retention retention;
  int format_version = 2;  // A table of an earlier one is upgraded.
  Intent intent = Intent::kFollow;
};

}  // namespace headwater
