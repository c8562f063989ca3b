#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "table/row_set.h"

namespace headwater {

// Stored rows by the hash of their cells. Each can be taken once.
class RowPile {
 public:
  struct Options {
    int threads = 1;

    // It has only the rows whose hashes lie in one of so many equal parts.
    size_t part = 0;
    size_t parts = 1;
  };

  RowPile() = default;
  RowPile(RowSetReader& reader, const RowSet& rows, const std::vector<Field>& fields,
          const Options& options);

  bool empty() const { return rows_.empty(); }

  // Takes a row for each hash, and says for which of them it had one.
  std::vector<bool> Take(std::span<const KeyHash> hashes);

  RowSet Taken() const;

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Row {
    KeyHash hash;
    RowLocation place;
    uint32_t next = kNone;  // In its bucket.
    bool is_taken = false;
  };

  uint32_t& FirstOf(const KeyHash& hash) { return buckets_[hash.low & (buckets_.size() - 1)]; }

  std::vector<Row> rows_;
  std::vector<uint32_t> buckets_;  // A power of two of them.
};

}  // namespace headwater
