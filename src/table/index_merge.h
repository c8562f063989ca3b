#pragma once

#include <roaring/roaring.hh>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "table/index_run.h"

namespace headwater {

// All that a merge needs, so that it can run while the table moves on.
struct IndexMerge {
  struct Input {
    std::shared_ptr<const IndexRun> run;

    // For each of the run's files, its index in `files`, or nothing to drop its entries.
    std::vector<std::optional<uint32_t>> renumbered;
  };

  std::vector<Input> inputs;
  std::vector<std::string> files;
  std::vector<roaring::Roaring> deleted;  // For each file, as committed at `sequence_number`.
  int64_t sequence_number = 0;

  // Writes the entries that are still live as one run.
  std::shared_ptr<const IndexRun> Run(const std::filesystem::path& folder) const;
};

}  // namespace headwater
