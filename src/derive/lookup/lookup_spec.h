#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/units.h"
#include "model/schema.h"
#include "model/table_name.h"

namespace headwater {

// Rows of an outside store, which SQL gets by their key.
struct LookupSpec {
  enum class Store { kPostgres, kMysql, kRedis, kCommand };
  enum class Cache { kNone, kPartial, kFull };
  enum class Pick { kFirstAvailable, kFreshest, kCommand };

  std::string name;
  Store store = Store::kPostgres;
  std::vector<std::string> hosts;  // URLs, or the one command. They may hold secrets.
  Schema columns;                  // With the key.
  std::filesystem::path folder;    // That commands run in.

  TableName table;          // In a database.
  std::string prefix;       // Of the names in Redis,
  bool holds_json = false;  // which otherwise are of hashes.

  Cache cache = Cache::kNone;
  int64_t cache_bytes = 32 * kMiB;
  Duration max_age = std::chrono::minutes(1);  // Of an entry, or of the full cache.

  Pick pick = Pick::kFirstAvailable;
  std::string probe;  // The query or the command that it goes by.
  Duration recheck = std::chrono::seconds(30);

  int connections = 4;
  Duration timeout = std::chrono::seconds(10);
};

}  // namespace headwater
