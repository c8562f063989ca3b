#pragma once

#include <map>
#include <string>

#include "store/object_store.h"
#include "table/key_hash.h"

namespace headwater {

// Keys whose rows the table could not work out from their changes, each with what its source needs
// to read it again. Until then the table has an old row for such a key, or none.
using AwaitedKeys = std::map<KeyHash, std::string>;

// They are stored as CBOR: {"version": 1, "keys": [[high, low, source key], ...]}.
void SaveAwaitedKeys(ObjectStore& store, const std::string& location, const AwaitedKeys& keys);
AwaitedKeys LoadAwaitedKeys(ObjectStore& store, const std::string& location);

}  // namespace headwater
