#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>

#include "base/error.h"
#include "derive/lookup/lookup_spec.h"

namespace headwater {

// A connection to one host of a lookup, used by one thread at a time. After an error it is of no
// more use. A key is a JSON object of strings, and a row a JSON object that has the key's columns.
class LookupSession {
 public:
  using Keys = std::optional<std::span<const std::string>>;  // Nothing for all that there are.
  using TakeRow = std::function<void(std::string)>;

  virtual ~LookupSession() = default;

  virtual void Fetch(Keys keys, const TakeRow& take) = 0;

  // What the lookup's probe gives. Empty for a null.
  virtual std::string Probe() = 0;
};

// `spec` must outlive them. A wait ends at `stop`, or at the lookup's timeout.
std::unique_ptr<LookupSession> OpenPostgresLookup(const LookupSpec& spec, const std::string& url,
                                                  const std::stop_token& stop);
std::unique_ptr<LookupSession> OpenMysqlLookup(const LookupSpec& spec, const std::string& url,
                                               const std::stop_token& stop);
std::unique_ptr<LookupSession> OpenRedisLookup(const LookupSpec& spec, const std::string& url);
std::unique_ptr<LookupSession> OpenCommandLookup(const LookupSpec& spec, const std::string& command,
                                                 const std::stop_token& stop);

// The values of the key's columns, in their order.
std::vector<std::string> ValuesOfKey(const LookupSpec& spec, const std::string& key);

// The keys as one JSON array.
std::string KeyArray(std::span<const std::string> keys);

// For an answer that is over its `cache_size`.
Error TooLarge(const LookupSpec& spec);

}  // namespace headwater
