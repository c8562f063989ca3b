#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/units.h"
#include "iceberg/data_file.h"
#include "table/compaction.h"

// Which files to rewrite. Sizes are in bytes of memory, and `max_bytes` is that of a full file. A
// plan holds a few files' worth of work, the most useful first, so plan again after it.
namespace headwater {

struct FileFacts {
  FileNumber number = 0;
  iceberg::Partition partition;
  int64_t live_bytes = 0;
  int64_t deleted_bytes = 0;
  Duration age{};
};

// Small files merge in tiers, so a row is rewritten a few times and stays with rows of its age. A
// partition that has gone quiet merges sooner. Files are also rewritten while a partition has more
// than one deleted row for six live ones, and a file once it has any and is older than
// `purge_after`. No file has been losing rows for longer than `writing_for`.
std::vector<FileGroup> PlanUpkeep(std::span<const FileFacts> files, int64_t max_bytes,
                                  Duration purge_after, Duration writing_for);

// Whatever makes these files fewer or leaves them with no deleted row.
std::vector<FileGroup> PlanThorough(std::span<const FileFacts> files, int64_t max_bytes);

}  // namespace headwater
