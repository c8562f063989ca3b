#include <arrow/io/file.h>
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstring>
#include <map>
#include <utility>
#include <vector>

#include "base/arrow_status.h"
#include "source/files/place.h"

namespace headwater::files {
namespace {

using Stat = struct stat;

// A folder's time is no finer than this on some file systems.
constexpr Duration kClockStep = std::chrono::seconds(2);

std::optional<Stat> Examine(int folder, const char* name) {
  Stat facts{};
  return fstatat(folder, name, &facts, 0) == 0 ? std::optional(facts) : std::nullopt;
}

Timestamp ModifiedAt(const Stat& facts) {
  return Timestamp(std::chrono::seconds(facts.st_mtim.tv_sec) +
                   Duration(facts.st_mtim.tv_nsec / 1000));
}

[[noreturn]] void FailToRead(const std::string& what) {
  const int code = errno;
  const Error error = Error::FromErrno("cannot read " + what, code);
  if (code != EACCES) throw Error(error);
  throw Error(ErrorKind::kInput, error.what(), "Let this user read it.");
}

class Folders final : public Place {
 public:
  explicit Folders(Glob glob) : glob_(std::move(glob)) {}

  void List(bool thorough, const Visit& visit) override {
    std::map<std::string, Folder> before = std::exchange(folders_, {});
    if (thorough) before.clear();
    Walk(glob_.root(), glob_.Start(), before, visit);
  }

  std::shared_ptr<arrow::io::RandomAccessFile> Open(const std::string& location) override {
    const int file = open(location.c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0 && errno != ENOENT) FailToRead("it");
    return file < 0 ? nullptr : Ok(arrow::io::ReadableFile::Open(file));
  }

  bool shows_unfinished() const override { return true; }

 private:
  struct Folder {
    std::optional<Timestamp>
        done_as_of;  // Its files need no visit while it was last modified then.
    std::vector<std::pair<std::string, Glob::States>> inner;
  };

  void Walk(const std::string& path, Glob::States states, std::map<std::string, Folder>& before,
            const Visit& visit) {
    const std::optional<Stat> facts = Examine(AT_FDCWD, path.c_str());
    if (!facts && errno != ENOENT && errno != ENOTDIR) FailToRead(path);
    if (!facts) return;
    Folder& folder = folders_[path] = std::move(before[path]);
    if (folder.done_as_of != ModifiedAt(*facts)) {
      folder = {};
      const bool is_old = ModifiedAt(*facts) < Now() - kClockStep;
      if (Read(path, states, folder, visit) && is_old) folder.done_as_of = ModifiedAt(*facts);
    }
    for (const auto& [inner, reached] : folder.inner) Walk(inner, reached, before, visit);
  }

  // Says whether all its files are done with.
  bool Read(const std::string& path, Glob::States states, Folder& folder,
            const Visit& visit) const {
    const std::unique_ptr<DIR, int (*)(DIR*)> entries(opendir(path.c_str()), closedir);
    if (!entries && errno != ENOENT) FailToRead(path);
    if (!entries) return false;
    bool done = true;
    std::string location;
    const char* name = nullptr;
    const std::function<std::optional<FileFacts>()> examine = [&] {
      return Examine(dirfd(entries.get()), name).transform([](const Stat& facts) {
        return FileFacts{facts.st_size, ModifiedAt(facts)};
      });
    };
    while (const dirent* entry = readdir(entries.get())) {
      name = entry->d_name;
      const Glob::States reached = glob_.Advance(states, name);
      if (reached == 0 || std::strcmp(name, ".") == 0 || std::strcmp(name, "..") == 0) continue;
      int type = entry->d_type;
      const bool is_link = type == DT_LNK;
      if (is_link || type == DT_UNKNOWN)
        type = IFTODT(Examine(dirfd(entries.get()), name).value_or(Stat()).st_mode);
      location.assign(path).append(name);
      if (type == DT_REG && glob_.Accepts(reached)) done &= visit(location, examine);
      // Links may go in circles, or give a file a second name.
      if (type == DT_DIR && glob_.MayGoDeeper(reached) && !(is_link && glob_.is_recursive()))
        folder.inner.emplace_back(location + "/", reached);
    }
    return done;
  }

  Glob glob_;
  std::map<std::string, Folder> folders_;
};

}  // namespace

std::unique_ptr<Place> InFolders(Glob glob) { return std::make_unique<Folders>(std::move(glob)); }

}  // namespace headwater::files
