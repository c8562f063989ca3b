#pragma once

#include <arrow/io/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/units.h"
#include "source/files/glob.h"
#include "store/s3_store.h"

namespace headwater::files {

struct FileFacts {
  int64_t bytes = 0;
  Timestamp modified;

  bool operator==(const FileFacts& other) const = default;
};

// The files that a glob matches, in a folder or a bucket. One thread at a time uses it.
class Place {
 public:
  virtual ~Place() = default;

  // Is given each file, and a way to learn of it that may cost a call and gives nothing if it is
  // gone. Says whether it need not see the file again.
  using Visit = std::function<bool(const std::string& location,
                                   const std::function<std::optional<FileFacts>()>& examine)>;

  // Unless `thorough`, it may pass over files that it has visited before, and for a while new ones.
  virtual void List(bool thorough, const Visit& visit) = 0;

  // Null if it is gone. Throws an input error if it may not be read.
  virtual std::shared_ptr<arrow::io::RandomAccessFile> Open(const std::string& location) = 0;

  // Whether a file can be seen before it is whole.
  virtual bool shows_unfinished() const = 0;
};

std::unique_ptr<Place> InFolders(Glob glob);
std::unique_ptr<Place> InBucket(Glob glob, std::shared_ptr<Bucket> bucket);

}  // namespace headwater::files
