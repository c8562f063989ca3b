#pragma once

#include <map>
#include <string>

#include "store/object_store.h"
#include "table/key_hash.h"

namespace headwater {

struct AwaitedKey {
  std::string source_key;  // What its source needs to read it again.
  std::string shard;       // Its `_shard`, if the table has that column.
};

// Keys whose rows the table could not work out from their changes. Until they are read again, the
// table has an old row for such a key, or none.
using AwaitedKeys = std::map<KeyHash, AwaitedKey>;

// They are stored as CBOR: {"version": 1, "keys": [[high, low, source key, shard], ...]}.
std::string Serialize(const AwaitedKeys& keys);
AwaitedKeys LoadAwaitedKeys(ObjectStore& store, const std::string& location);

}  // namespace headwater
