#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "iceberg/table.h"
#include "table/file_set.h"
#include "table/file_writer.h"
#include "table/index_run.h"
#include "table/row_lineage.h"

namespace headwater {

// Files of one partition that are to be rewritten together.
using FileGroup = std::vector<FileNumber>;

// The columns of these names. Throws a config error for one that cannot be sorted by.
std::vector<int> SortColumns(const Schema& schema, std::span<const std::string> names);

// Rewrites groups of files without their deleted rows. It holds all that it needs, so that it can
// run while the table moves on.
class Compaction {
 public:
  // A file as it was when the compaction began.
  struct Input : FileSet::File {
    FileNumber number = 0;
  };

  struct Group {
    std::vector<Input> inputs;
    std::vector<iceberg::DataFile> outputs;

    // For each row that was not deleted, in the order of the inputs, its place among the outputs.
    std::vector<RowLocation> moved_to;

    // The places of the rows that `choose` gives for each input, but for those that were deleted.
    std::vector<RowLocation> PlacesOf(
        const std::function<roaring::Roaring(const Input&)>& choose) const;
  };

  // Nothing may be staged in `files`.
  Compaction(const iceberg::Table& table, const FileSet& files, std::span<const FileGroup> groups);

  // Writes the outputs and their index, or throws and leaves none.
  void Run(FileOptions options, const std::filesystem::path& cache_dir,
           const std::stop_token& stop);

  const std::vector<Group>& groups() const { return groups_; }
  int format_version() const { return table_.format_version(); }

  // Null if there is nothing to index.
  const std::shared_ptr<const IndexRun>& index() const { return index_; }

 private:
  void Rewrite(Group& group, const RowLineage& lineage, const FileOptions& options,
               const std::stop_token& stop);

  iceberg::Table table_;
  std::vector<Group> groups_;
  std::vector<std::string> paths_;  // Of all the outputs, which the entries number.
  std::vector<IndexEntry> entries_;
  std::shared_ptr<const IndexRun> index_;
};

}  // namespace headwater
