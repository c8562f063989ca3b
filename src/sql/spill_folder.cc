#include "sql/spill_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/random.h"

namespace headwater {
namespace {

constexpr const char* kPrefix = "spill-";

int Open(const std::filesystem::path& folder) { return open(folder.c_str(), O_RDONLY | O_CLOEXEC); }

}  // namespace

SpillFolder::SpillFolder(const std::filesystem::path& parent)
    : path_(parent / (kPrefix + RandomUuid())) {
  std::error_code ignored;
  for (const auto& other : std::filesystem::directory_iterator(parent, ignored)) {
    if (!other.path().filename().string().starts_with(kPrefix)) continue;
    const int lock = Open(other.path());
    if (flock(lock, LOCK_EX | LOCK_NB) == 0) std::filesystem::remove_all(other.path(), ignored);
    close(lock);
  }
  std::filesystem::create_directories(path_, ignored);
  lock_ = Open(path_);
  flock(lock_, LOCK_EX);
}

SpillFolder::~SpillFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
  close(lock_);
}

}  // namespace headwater
