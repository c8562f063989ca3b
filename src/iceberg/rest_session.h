#pragma once

#include <nlohmann/json.hpp>

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/units.h"
#include "client/http.h"
#include "iceberg/rest_catalog.h"

namespace headwater::iceberg {

// Talks to one REST catalog: its prefix, its authentication and its rate limits. It connects at the
// first call. Thread-safe.
class RestSession {
 public:
  struct Call {
    std::string path;  // Below the prefix, and escaped.
    std::optional<nlohmann::json> body;
    bool wants_credentials = false;
  };

  explicit RestSession(RestOptions options) : options_(std::move(options)) {}

  // Waits out a rate limit for a while, and renews a token that is refused. A call with no body is
  // also tried again if it fails.
  http::Response Send(const Call& call);

  // The error for a response that the caller did not want. `action` follows "cannot".
  Error Failure(const std::string& action, const http::Response& response) const;

  // Throws for a response that is no success or no JSON object.
  nlohmann::json Expect(const std::string& action, const http::Response& response) const;

  // What the catalog says of all its tables, such as "s3.endpoint".
  std::map<std::string, std::string> Settings();

 private:
  http::Response SendTo(const std::string& url, const Call& call);
  void Authenticate(http::Request& request, bool renew);
  void FetchToken();

  const RestOptions options_;
  http::Client client_;

  std::mutex token_mutex_;
  std::string token_ = options_.token;
  Timestamp renew_at_;

  std::mutex settings_mutex_;
  std::optional<std::map<std::string, std::string>> settings_;
};

}  // namespace headwater::iceberg
