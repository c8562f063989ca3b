#pragma once

#include <list>
#include <optional>
#include <string>
#include <unordered_map>

#include "base/units.h"

namespace headwater {

// Rows by key, and keys that have none. Those that were used longest ago make room.
class LookupCache {
 public:
  using Row = std::optional<std::string>;

  LookupCache(int64_t max_bytes, Duration max_age) : max_bytes_(max_bytes), max_age_(max_age) {}

  // Null if it is not known. It lasts until the next call.
  const Row* Find(const std::string& key, Timestamp now) {
    const auto found = places_.find(key);
    if (found == places_.end()) return nullptr;
    entries_.splice(entries_.end(), entries_, found->second);
    if (now < found->second->read_at + max_age_) return &found->second->row;
    Remove(found->second);
    return nullptr;
  }

  // The key must not be known.
  void Add(const std::string& key, Row row, Timestamp read_at) {
    const auto place = entries_.insert(entries_.end(), {key, std::move(row), read_at});
    places_.emplace(place->key, place);
    for (bytes_ += place->bytes(); bytes_ > max_bytes_;) Remove(entries_.begin());
  }

 private:
  struct Entry {
    int64_t bytes() const {
      constexpr int64_t kOverhead = 192;
      return kOverhead + std::ssize(key) + (row ? std::ssize(*row) : 0);
    }

    std::string key;
    Row row;
    Timestamp read_at;
  };

  void Remove(std::list<Entry>::iterator place) {
    bytes_ -= place->bytes();
    places_.erase(place->key);
    entries_.erase(place);
  }

  int64_t max_bytes_;
  Duration max_age_;
  int64_t bytes_ = 0;
  std::list<Entry> entries_;
  std::unordered_map<std::string_view, std::list<Entry>::iterator> places_;
};

}  // namespace headwater
