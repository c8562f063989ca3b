#include "table/awaited_keys.h"

#include <nlohmann/json.hpp>

#include "base/error.h"

namespace headwater {
namespace {

using nlohmann::json;

constexpr int kVersion = 1;

}  // namespace

std::string Serialize(const AwaitedKeys& keys) {
  json list = json::array();
  for (const auto& [hash, key] : keys) {
    list.push_back({hash.high, hash.low,
                    json::binary({key.source_key.begin(), key.source_key.end()}), key.shard});
  }
  std::string bytes;
  json::to_cbor({{"version", kVersion}, {"keys", std::move(list)}}, bytes);
  return bytes;
}

AwaitedKeys LoadAwaitedKeys(ObjectStore& store, const std::string& location) {
  try {
    const json stored = json::from_cbor(store.Get(location).value_or(""));
    if (stored.at("version") != kVersion) {
      throw Error(ErrorKind::kInput, location + " was written by a later release",
                  "Upgrade Headwater.");
    }
    AwaitedKeys keys;
    for (const json& key : stored.at("keys")) {
      const auto& source_key = key.at(2).get_binary();
      keys[{key.at(0), key.at(1)}] = {{source_key.begin(), source_key.end()}, key.at(3)};
    }
    return keys;
  } catch (const json::exception&) {
    throw Error(ErrorKind::kInput, location + " is missing or damaged");
  }
}

}  // namespace headwater
