#include "store/file_cache.h"

#include <arrow/buffer.h>
#include <arrow/io/file.h>
#include <xxhash.h>

#include <algorithm>
#include <format>
#include <fstream>
#include <system_error>
#include <tuple>
#include <vector>

#include "base/arrow_status.h"
#include "base/random.h"
#include "base/units.h"
#include "store/range_file.h"

namespace headwater {
namespace {

namespace fs = std::filesystem;

// A copy is the object's bytes, then a checksum that is folded over blocks of this size.
constexpr int64_t kBlockBytes = kMiB;
constexpr uint64_t kVersion = 1;  // The first seed of the checksum.
constexpr int64_t kTrailerBytes = sizeof(uint64_t);
constexpr size_t kMaxVerified = 100'000;

uint64_t Fold(uint64_t sum, std::string_view block) {
  return XXH3_64bits_withSeed(block.data(), block.size(), sum);
}

}  // namespace

fs::path FileCache::PathOf(std::string_view location) const {
  const size_t slash = location.rfind('/');
  return folder_ / std::format("{:016x}", XXH3_64bits(location.data(), slash)) /
         location.substr(slash + 1);
}

bool FileCache::Verify(const fs::path& path, arrow::io::RandomAccessFile& file) {
  if (const std::scoped_lock lock(mutex_); verified_.contains(path)) return true;
  const int64_t size = file.GetSize().ValueOr(0) - kTrailerBytes;
  uint64_t sum = kVersion;
  for (int64_t offset = 0; offset < size; offset += kBlockBytes) {
    const auto block = file.ReadAt(offset, std::min(kBlockBytes, size - offset));
    if (!block.ok()) return false;
    sum = Fold(sum, std::string_view(**block));
  }
  uint64_t stored = 0;
  if (size < 0 || !file.ReadAt(size, kTrailerBytes, &stored).ok() || stored != sum) return false;
  const std::scoped_lock lock(mutex_);
  if (verified_.size() == kMaxVerified) verified_.clear();
  verified_.insert(path);
  return true;
}

std::shared_ptr<arrow::io::RandomAccessFile> FileCache::Open(const std::string& location) {
  const fs::path path = PathOf(location);
  const auto file = arrow::io::ReadableFile::Open(path).ValueOr(nullptr);
  if (!file) return nullptr;
  if (!Verify(path, *file)) {
    Remove(location);
    return nullptr;
  }
  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  return MakeRangeFile(
      Ok(file->GetSize()) - kTrailerBytes,
      [file](int64_t offset, int64_t length, void* out) { Ok(file->ReadAt(offset, length, out)); });
}

void FileCache::Add(const std::string& location, std::string_view bytes) {
  if (!Admits(std::ssize(bytes))) return;
  uint64_t sum = kVersion;
  for (size_t at = 0; at < bytes.size(); at += kBlockBytes)
    sum = Fold(sum, bytes.substr(at, kBlockBytes));

  const fs::path path = PathOf(location);
  const fs::path partial = path.parent_path() / RandomUuid();
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  std::ofstream file(partial, std::ios::binary);
  file << bytes;
  file.write(reinterpret_cast<const char*>(&sum), kTrailerBytes);
  file.close();
  if (file) fs::rename(partial, path, error);
  fs::remove(partial, error);

  const std::scoped_lock lock(mutex_);
  added_bytes_ += std::ssize(bytes);
  if (added_bytes_ > max_bytes_ / 8) MakeRoom();
}

void FileCache::Remove(const std::string& location) {
  std::error_code ignored;
  fs::remove(PathOf(location), ignored);
}

void FileCache::KeepOnly(const std::string& folder, std::span<const std::string> names,
                         fs::file_time_type listed_at) {
  std::error_code ignored;
  for (const auto& copy : fs::directory_iterator(PathOf(folder + "/").parent_path(), ignored)) {
    if (!std::ranges::binary_search(names, copy.path().filename().native()) &&
        copy.last_write_time(ignored) < listed_at) {
      fs::remove(copy.path(), ignored);
    }
  }
}

// Leaves room for what is added until the next time.
void FileCache::MakeRoom() {
  added_bytes_ = 0;
  std::vector<std::tuple<fs::file_time_type, int64_t, fs::path>> copies;
  std::error_code ignored;
  for (const auto& folder : fs::directory_iterator(folder_, ignored)) {
    for (const auto& copy : fs::directory_iterator(folder, ignored)) {
      copies.emplace_back(copy.last_write_time(ignored), copy.file_size(ignored), copy.path());
    }
  }
  std::ranges::sort(copies, std::greater());
  int64_t room = max_bytes_ - max_bytes_ / 8;
  for (const auto& [used_at, size, path] : copies) {
    room -= size;
    if (room < 0) fs::remove(path, ignored);
  }
}

}  // namespace headwater
