#pragma once

#include <arrow/io/type_fwd.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <string_view>

namespace headwater {

// Local copies of objects that never change, of which the least recently used make room. Processes
// may share the folder. A copy that is damaged, or cannot be written, is only a miss. Thread-safe.
class FileCache {
 public:
  FileCache(std::filesystem::path folder, int64_t max_bytes)
      : folder_(std::move(folder)), max_bytes_(max_bytes), added_bytes_(max_bytes) {}

  bool Admits(int64_t size) const { return size <= max_bytes_ / 4; }

  // Null if there is no copy.
  std::shared_ptr<arrow::io::RandomAccessFile> Open(const std::string& location);

  void Add(const std::string& location, std::string_view bytes);
  void Remove(const std::string& location);

  // Removes the copies made before `listed_at` of objects in `folder` but these, which are sorted.
  void KeepOnly(const std::string& folder, std::span<const std::string> names,
                std::filesystem::file_time_type listed_at);

 private:
  std::filesystem::path PathOf(std::string_view location) const;
  bool Verify(const std::filesystem::path& path, arrow::io::RandomAccessFile& file);
  void MakeRoom();

  std::filesystem::path folder_;
  int64_t max_bytes_;
  std::mutex mutex_;
  int64_t added_bytes_;  // Since room was last made.
  std::set<std::string> verified_;
};

}  // namespace headwater
