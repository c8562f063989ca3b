#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "table/row_set.h"

namespace headwater {

// Stored rows by the hash of their cells. Each can be taken once.
class RowPile {
 public:
  RowPile() = default;

  // It has only those whose hashes lie in one of so many equal parts.
  RowPile(RowSetReader& reader, const RowSet& rows, const std::vector<Field>& fields,
          size_t part = 0, size_t parts = 1) {
    reader.Visit(rows, fields, [&](const auto& batch, std::span<const RowLocation> places) {
      const std::vector<KeyHash> hashes = HashLeadingKey(*batch, fields.size());
      for (size_t row = 0; row < hashes.size(); ++row) {
        if (hashes[row].Bucket(parts) == part) rows_.push_back({hashes[row], places[row]});
      }
    });
    std::ranges::sort(rows_, {}, &Row::hash);
  }

  bool empty() const { return rows_.empty(); }

  std::optional<RowLocation> Take(const KeyHash& hash) {
    const auto first = std::ranges::lower_bound(rows_, hash, {}, &Row::hash);
    if (first == rows_.end() || first + first->taken == rows_.end() ||
        first[first->taken].hash != hash)
      return std::nullopt;
    return first[first->taken++].place;
  }

 private:
  struct Row {
    KeyHash hash;
    RowLocation place;
    uint32_t taken = 0;  // In the first of equal rows: how many of them are.
  };

  std::vector<Row> rows_;
};

}  // namespace headwater
