#pragma once

#include <set>
#include <string>
#include <vector>

#include "iceberg/parquet_writer.h"
#include "table/file_set.h"

namespace headwater {

// The delete files that commit what a FileSet has staged, and those whose place they take.
//
// A commit's deletes share one file per partition. Shared files merge in tiers, and a data file
// that has gathered many deletes gets one of its own. No file is kept that names a data file that
// is gone. In format 3 each data file has one vector instead, and a commit's vectors share one
// file.
struct DeletePlan {
  std::vector<FileSet::DeleteFile> added;
  std::set<std::string> removed;
};

DeletePlan PlanDeletes(const FileSet& files, int format_version);

// An entry for each of the plan's added files.
std::vector<iceberg::DataFile> WriteDeletes(const iceberg::Table& table, const FileSet& files,
                                            const DeletePlan& plan,
                                            iceberg::Compression compression);

}  // namespace headwater
