#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "store/file_cache.h"
#include "store/object_store.h"
#include "store/s3_store.h"

namespace headwater {

// Gives the store for a location. Thread-safe.
class Stores {
 public:
  Stores(S3Options s3, std::shared_ptr<FileCache> cache)
      : s3_options_(std::move(s3)), cache_(std::move(cache)) {}

  // Throws an input error for a scheme that has none.
  std::shared_ptr<ObjectStore> For(const std::string& location);

  // One of its own, with what `overrides` sets of the endpoint, region, style and credentials.
  std::shared_ptr<ObjectStore> OpenS3(const S3Options& overrides) const;

 private:
  const S3Options s3_options_;
  const std::shared_ptr<FileCache> cache_;
  const std::shared_ptr<ObjectStore> local_ = OpenLocalStore();
  std::mutex mutex_;
  std::shared_ptr<ObjectStore> s3_;
};

inline bool IsOnS3(std::string_view location) {
  return location.starts_with("s3://") || location.starts_with("s3a://");
}

}  // namespace headwater
