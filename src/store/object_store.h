#pragma once

#include <arrow/io/type_fwd.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace headwater {

// Whole objects named by location, such as "file:///lake/a/b/data/x.parquet". A location is a
// scheme and a path as it is, with no percent-decoding, which is how Iceberg readers take it.
// All methods are thread-safe, and a write is durable when it returns. An I/O failure is a
// transient error that names the object.
class ObjectStore {
 public:
  virtual ~ObjectStore() = default;

  // Nothing if there is no such object.
  virtual std::optional<std::string> Get(const std::string& location) = 0;

  // For an object that must exist: a missing one is an input error.
  virtual std::shared_ptr<arrow::io::RandomAccessFile> Open(const std::string& location) = 0;

  // Writes an object under a name that nobody else uses or knows yet. A crash may leave part of it.
  virtual void Put(const std::string& location, std::string_view bytes) = 0;

  // Atomic. Returns false if the object exists. If it throws, the object may still have appeared.
  virtual bool CreateIfAbsent(const std::string& location, std::string_view bytes) = 0;

  // Atomic: a reader sees the old bytes or the new.
  virtual void Replace(const std::string& location, std::string_view bytes) = 0;

  // Deleting what does not exist succeeds.
  virtual void Delete(const std::string& location) = 0;

  // The paths below `folder` of all the objects in it, sorted. None if it does not exist.
  virtual std::vector<std::string> List(const std::string& folder) = 0;
};

// The input error for an object that must exist.
inline Error MissingObject(const std::string& name) {
  return {ErrorKind::kInput, name + " is missing",
          "Restore the file, or remove the table's folder to copy the table afresh."};
}

// The store for "file:" locations.
std::shared_ptr<ObjectStore> OpenLocalStore();

// The location of a local path, made absolute, with no trailing slash.
std::string LocalLocation(const std::filesystem::path& path);

// Turns any name into one path segment that every reader and file system takes literally. Distinct
// names give distinct segments. Letters (beyond ASCII too), digits, "_" and "-" stay as they are.
std::string PathSegment(std::string_view name);

}  // namespace headwater
