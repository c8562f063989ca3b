#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/units.h"
#include "iceberg/table.h"

namespace headwater {

// Removes the files of a table that no snapshot has needed for `grace`: those of expired snapshots,
// and those that a writer left behind. A ledger in the table remembers since when. Each step may
// run on another thread.
//
// A file that awaits its commit looks the same, so the three steps go in order: Find; commit
// Fence, which makes any writer that began before it check its files; and Delete.
class Sweep {
 public:
  // Files that Headwater makes from now on are left alone.
  Sweep(const iceberg::Table& table, Duration grace);

  // Says whether any file is due.
  bool Find();

  iceberg::MetadataEdit Fence(const iceberg::Table& table) const;

  // `fenced` stands at the fence or after it. Returns how many files it deleted.
  size_t Delete(const iceberg::Table& fenced);

 private:
  void Mark(const iceberg::Table& table);

  std::shared_ptr<iceberg::Catalog> catalog_;
  std::shared_ptr<ObjectStore> store_;
  std::string location_;
  Duration grace_;
  Timestamp began_at_ = Now();
  std::set<std::string, std::less<>> needed_;  // File names, since engines spell paths differently.
  std::vector<std::string> due_;  // From "/" at the table's location, or in its side folder.
};

}  // namespace headwater
