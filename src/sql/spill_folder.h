#pragma once

#include <filesystem>

namespace headwater {

// A new folder, which is locked while it lasts. Making one removes those that a crash has left
// beside it. If it cannot be made, whatever fits in memory still runs.
class SpillFolder {
 public:
  explicit SpillFolder(const std::filesystem::path& parent);
  SpillFolder(const SpillFolder&) = delete;
  SpillFolder& operator=(const SpillFolder&) = delete;
  ~SpillFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  int lock_ = -1;
};

}  // namespace headwater
