#pragma once

#include <arrow/type_fwd.h>

#include <compare>
#include <cstdint>
#include <span>
#include <vector>

namespace headwater {

// Stands for a key. At 128 bits, a table of 10^12 keys has a collision with probability 10^-15.
struct KeyHash {
  uint64_t high = 0;
  uint64_t low = 0;

  // Which of `count` equal parts of the hash space this lies in. It never falls as the hash rises.
  size_t Bucket(size_t count) const { return (__uint128_t{high} * count) >> 64; }

  auto operator<=>(const KeyHash& other) const = default;
};

// The hash of each row's key. Distinct keys are encoded distinctly, and a key keeps its hash when
// its column is promoted (int to long, float to double, a wider decimal). Hashes are stored, so
// the encoding is part of the formats of index runs and awaited keys.
std::vector<KeyHash> HashKeys(const arrow::RecordBatch& rows, std::span<const int> key);

// The indexes of `hashes`, by ascending hash, and by index among equal hashes.
std::vector<uint32_t> SortByHash(std::span<const KeyHash> hashes);

}  // namespace headwater
