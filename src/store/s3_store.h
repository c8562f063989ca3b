#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/units.h"
#include "store/object_store.h"

namespace headwater {

struct AwsCredentials {
  std::string key_id;
  std::string secret;
  std::string token;
};

// From AWS's usual chain: the environment, profiles, web identity, the container, the instance.
AwsCredentials FindAwsCredentials();

// What is empty or unset comes from AWS's usual variables and files.
struct S3Options {
  std::string endpoint;
  std::string region;
  std::optional<bool> path_style;  // By default, if there is an endpoint.
  std::function<AwsCredentials()> credentials;

  // Whether a store that lacks create-if-absent is refused. If not, that becomes look-then-write.
  bool needs_exclusive_create = true;
};

class Bucket : public ObjectStore {
 public:
  // Visits in order the objects whose locations begin with `prefix` and come after `after`, which
  // may be empty.
  using Visit = std::function<void(std::string location, int64_t size, Timestamp modified)>;
  virtual void Browse(const std::string& prefix, const std::string& after, const Visit& visit) = 0;
};

// The store for "s3:" locations. Opening it contacts nothing but the source of its region.
std::shared_ptr<Bucket> OpenS3Store(S3Options options);

}  // namespace headwater
