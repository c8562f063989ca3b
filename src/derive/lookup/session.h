#pragma once

#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <stop_token>

#include "base/error.h"
#include "derive/lookup/lookup_spec.h"
#include "sql/text_row.h"

namespace headwater {

// A connection to one host of a lookup, used by one thread at a time. After an error it is of no
// more use. A row has a text for each of the lookup's columns, which is JSON for a nested one, and
// a key one for each of the key's. See text_row.h.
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

// The row that a JSON object stands for, and the object of strings for a key.
std::string RowOfJson(const LookupSpec& spec, const nlohmann::json& object);
nlohmann::json JsonOfKey(const LookupSpec& spec, std::string_view key);

// For an answer that is over its `cache_size`.
Error TooLarge(const LookupSpec& spec);

}  // namespace headwater
