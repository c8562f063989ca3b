#include "store/stores.h"

#include "store/cached_store.h"

namespace headwater {

std::shared_ptr<ObjectStore> Stores::For(const std::string& location) {
  if (location.starts_with("file:") || location.starts_with('/')) return local_;
  if (!IsOnS3(location)) {
    throw Error(ErrorKind::kInput, location + " is neither a local folder nor on S3",
                "Have the catalog keep its tables on S3, or on a store that speaks its protocol.");
  }
  const std::scoped_lock lock(mutex_);
  if (!s3_) s3_ = OpenS3({});
  return s3_;
}

std::shared_ptr<ObjectStore> Stores::OpenS3(const S3Options& overrides) const {
  S3Options options = s3_options_;
  if (!overrides.endpoint.empty()) options.endpoint = overrides.endpoint;
  if (!overrides.region.empty()) options.region = overrides.region;
  if (overrides.path_style) options.path_style = overrides.path_style;
  if (overrides.credentials) options.credentials = overrides.credentials;
  return WithCache(OpenS3Store(std::move(options)), cache_);
}

}  // namespace headwater
