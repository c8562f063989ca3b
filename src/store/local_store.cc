#include <arrow/io/file.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <format>
#include <mutex>
#include <set>
#include <system_error>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/faults.h"
#include "base/random.h"
#include "store/object_store.h"

namespace headwater {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kTemporaryPrefix = ".headwater-partial-";

[[noreturn]] void FailCall(std::string_view verb, const fs::path& path, int code = errno) {
  throw Error::FromErrno(std::format("cannot {} {}", verb, path.string()), code);
}

// We write "file:///a", and Hadoop shortens that to "file:/a".
fs::path PathOf(std::string_view location) {
  for (const std::string_view start : {"file:///", "file:/", "/"}) {
    if (location.starts_with(start)) return location.substr(start.size() - 1);
  }
  throw Error(ErrorKind::kInput, std::format("{} is not a local file", location),
              "Keep all of a table's files in its folder in the warehouse.");
}

class Descriptor {
 public:
  // If this fails, `errno` says why.
  Descriptor(const fs::path& path, int flags) : fd_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (is_open()) close(fd_);
  }

  bool is_open() const { return fd_ >= 0; }
  int get() const { return fd_; }
  void Release() { fd_ = -1; }

 private:
  int fd_;
};

// Removes a file when it goes, unless told to keep it.
class Remover {
 public:
  explicit Remover(fs::path path) : path_(std::move(path)) {}
  Remover(const Remover&) = delete;
  Remover& operator=(const Remover&) = delete;
  ~Remover() {
    if (!path_.empty()) unlink(path_.c_str());
  }

  const fs::path& path() const { return path_; }
  void Keep() { path_.clear(); }

 private:
  fs::path path_;
};

fs::path TemporaryBeside(const fs::path& path) {
  return path.parent_path() / (std::string(kTemporaryPrefix) + RandomUuid());
}

// Errors name `object`, which `path` is or will become.
void WriteAndSync(const fs::path& path, std::string_view bytes, const fs::path& object) {
  const Descriptor file(path, O_WRONLY | O_CREAT | O_TRUNC);
  if (!file.is_open()) FailCall("write", object);
  while (!bytes.empty()) {
    const ssize_t written = write(file.get(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) FailCall("write", object);
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
  if (fdatasync(file.get()) != 0) FailCall("write", object);
}

// Makes the folder's entries durable. EINVAL means that its file system has no such step.
void SyncFolder(const fs::path& folder) {
  const Descriptor entries(folder, O_RDONLY | O_DIRECTORY);
  if (!entries.is_open() || (fsync(entries.get()) != 0 && errno != EINVAL)) {
    FailCall("sync the folder", folder);
  }
}

class LocalStore final : public ObjectStore {
 public:
  std::optional<std::string> Get(const std::string& location) override {
    const fs::path path = PathOf(location);
    const Descriptor file(path, O_RDONLY);
    if (!file.is_open() && errno == ENOENT) return std::nullopt;
    struct stat status{};
    if (!file.is_open() || fstat(file.get(), &status) != 0) FailCall("read", path);
    std::string bytes(status.st_size, '\0');
    size_t filled = 0;
    while (filled < bytes.size()) {
      const ssize_t count = read(file.get(), bytes.data() + filled, bytes.size() - filled);
      if (count == 0) break;
      if (count < 0 && errno != EINTR) FailCall("read", path);
      filled += std::max<ssize_t>(count, 0);
    }
    bytes.resize(filled);
    return bytes;
  }

  std::shared_ptr<arrow::io::RandomAccessFile> Open(const std::string& location) override {
    const fs::path path = PathOf(location);
    Descriptor file(path, O_RDONLY);
    if (!file.is_open() && errno == ENOENT) throw MissingObject(path);
    if (!file.is_open()) FailCall("read", path);
    auto opened = Ok(arrow::io::ReadableFile::Open(file.get()));
    file.Release();
    return opened;
  }

  void Put(const std::string& location, std::string_view bytes) override {
    const fs::path path = PathOf(location);
    PrepareFolder(path.parent_path());
    FaultPoint("store.put", location);
    Remover partial(path);
    WriteAndSync(path, bytes, path);
    SyncFolder(path.parent_path());
    partial.Keep();
    FaultPoint("store.put.done", location);
  }

  bool CreateIfAbsent(const std::string& location, std::string_view bytes) override {
    const fs::path path = PathOf(location);
    PrepareFolder(path.parent_path());
    {
      const Remover temporary(TemporaryBeside(path));
      WriteAndSync(temporary.path(), bytes, path);
      FaultPoint("store.create", location);
      if (link(temporary.path().c_str(), path.c_str()) != 0) {
        if (errno == EEXIST) return false;
        FailCall("create", path);
      }
    }
    SyncFolder(path.parent_path());
    FaultPoint("store.create.done", location);
    return true;
  }

  void Replace(const std::string& location, std::string_view bytes) override {
    const fs::path path = PathOf(location);
    PrepareFolder(path.parent_path());
    Remover temporary(TemporaryBeside(path));
    WriteAndSync(temporary.path(), bytes, path);
    FaultPoint("store.replace", location);
    if (std::rename(temporary.path().c_str(), path.c_str()) != 0) FailCall("replace", path);
    temporary.Keep();
    SyncFolder(path.parent_path());
    FaultPoint("store.replace.done", location);
  }

  void Delete(const std::string& location) override {
    const fs::path path = PathOf(location);
    FaultPoint("store.delete", location);
    if (unlink(path.c_str()) != 0 && errno != ENOENT) FailCall("delete", path);
    FaultPoint("store.delete.done", location);
  }

  std::vector<std::string> List(const std::string& folder) override {
    const fs::path path = PathOf(folder);
    std::vector<std::string> names;
    std::error_code error;
    for (fs::recursive_directory_iterator entry(path, error), end; !error && entry != end;
         entry.increment(error)) {
      std::error_code vanished;
      if (entry->is_regular_file(vanished) &&
          !entry->path().filename().native().starts_with(kTemporaryPrefix)) {
        names.push_back(entry->path().lexically_relative(path));
      }
    }
    if (error && error.value() != ENOENT) FailCall("list", path, error.value());
    std::ranges::sort(names);
    return names;
  }

 private:
  // Sees to it that the folder exists, durably. One that exists already may have been made by a
  // process that died before syncing it, so each is synced once whoever made it.
  void PrepareFolder(const fs::path& folder) {
    const std::scoped_lock lock(mutex_);
    std::error_code error;
    if (durable_folders_.contains(folder) && fs::is_directory(folder, error)) return;
    durable_folders_.erase(folder);
    fs::create_directories(folder, error);
    if (error) FailCall("create the folder", folder, error.value());
    for (fs::path child = folder; child.has_relative_path(); child = child.parent_path()) {
      // Where we may not write, we have made no entry.
      if (access(child.parent_path().c_str(), R_OK | W_OK) == 0) SyncFolder(child.parent_path());
    }
    durable_folders_.insert(folder);
  }

  std::mutex mutex_;
  std::set<fs::path> durable_folders_;
};

}  // namespace

std::shared_ptr<ObjectStore> OpenLocalStore() { return std::make_shared<LocalStore>(); }

std::string LocalLocation(const fs::path& path) {
  // Tables record their location, so every way to a folder must give the same one.
  std::error_code error;
  fs::path resolved = fs::weakly_canonical(fs::absolute(path), error);
  if (error) resolved = fs::absolute(path).lexically_normal();
  std::string location = "file://" + resolved.string();
  if (location.ends_with('/')) location.pop_back();
  return location;
}

}  // namespace headwater
