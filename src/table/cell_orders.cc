#include "table/cell_orders.h"

#include <utility>

#include "base/error.h"
#include "codec/avro_binary.h"

namespace headwater {
namespace {

constexpr int64_t kVersion = 1;

// It wraps around, and so undoes itself.
int64_t Below(int64_t top, int64_t order) {
  return static_cast<int64_t>(static_cast<uint64_t>(top) - static_cast<uint64_t>(order));
}

}  // namespace

std::optional<std::string> CellOrders::Encode() const {
  if (base == top && cells.empty()) return std::nullopt;
  avro::Encoder out;
  out.Long(kVersion);
  if (out.Present(base != kNever)) out.Long(Below(top, base));
  int32_t previous = 0;
  for (const auto& [field, order] : cells) {
    out.Long(std::to_underlying(field) - std::exchange(previous, std::to_underlying(field)));
    out.Long(Below(top, order));
  }
  return out.bytes();
}

CellOrders CellOrders::Decode(int64_t top, std::optional<std::string_view> stored) {
  if (!stored) return {top, top};
  avro::Decoder in(*stored);
  if (in.Long() != kVersion) {
    throw Error(ErrorKind::kInput, "a later release or another engine wrote a row's _order",
                "Upgrade Headwater.");
  }
  CellOrders orders{top};
  if (in.Long() != 0) orders.base = Below(top, in.Long());
  for (uint32_t field = 0; !in.done();) {
    field += in.Long();
    orders.cells.emplace_hint(orders.cells.end(), static_cast<FieldId>(field),
                              Below(top, in.Long()));
  }
  return orders;
}

}  // namespace headwater
