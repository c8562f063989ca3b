#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "model/schema.h"

namespace headwater {

// Under `order_by`, the order of the change that set each cell of a row. A delete sets every cell.
struct CellOrders {
  static constexpr int64_t kNever = std::numeric_limits<int64_t>::min();

  int64_t top = kNever;   // Of the latest change, which is the row's own value of that column.
  int64_t base = kNever;  // Of the latest change that set every cell.
  std::map<FieldId, int64_t> cells;  // Those that have been set since.

  // The row's `_order`. It is null for a row that one change set. Otherwise it is Avro's longs: the
  // version, 1; whether there is a base, and `top` less that; and for each cell the rise in its
  // field id and `top` less its order.
  std::optional<std::string> Encode() const;

  // Throws an input error.
  static CellOrders Decode(int64_t top, std::optional<std::string_view> stored);

  bool operator==(const CellOrders& other) const = default;
};

}  // namespace headwater
