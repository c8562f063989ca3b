#include "table/key_hash.h"

#include <arrow/api.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <numeric>
#include <string>
#include <tuple>

#include "model/columns.h"

namespace headwater {
namespace {

template <typename T>
void AppendNumber(T number, std::string& encoded) {
  encoded.append(reinterpret_cast<const char*>(&number), sizeof number);
}

void AppendCell(const arrow::ArrayData& column, int64_t row, std::string& encoded) {
  const bool is_null = column.IsNull(row);
  encoded.push_back(is_null ? '\0' : '\1');
  if (is_null) return;
  switch (column.type->id()) {
    case arrow::Type::INT32:
      AppendNumber<int64_t>(column.GetValues<int32_t>(1)[row], encoded);
      return;
    case arrow::Type::FLOAT:
      AppendNumber<double>(column.GetValues<float>(1)[row], encoded);
      return;
    case arrow::Type::LIST: {
      const int32_t* offsets = column.GetValues<int32_t>(1) + row;
      AppendNumber(offsets[1] - offsets[0], encoded);
      for (int32_t i = offsets[0]; i < offsets[1]; ++i) {
        AppendCell(*column.child_data[0], i, encoded);
      }
      return;
    }
    case arrow::Type::STRUCT:
      for (const auto& field : column.child_data) AppendCell(*field, column.offset + row, encoded);
      return;
    default:
      const std::string_view bytes = CellBytes(column, row);
      if (arrow::is_binary_like(column.type->id())) AppendNumber<uint32_t>(bytes.size(), encoded);
      encoded += bytes;
  }
}

}  // namespace

std::vector<KeyHash> HashKeys(const arrow::RecordBatch& rows, std::span<const int> key) {
  const arrow::ArrayDataVector& columns = rows.column_data();
  std::vector<KeyHash> hashes(rows.num_rows());
  std::string encoded;
  for (size_t row = 0; row < hashes.size(); ++row) {
    encoded.clear();
    for (const int column : key) AppendCell(*columns[column], row, encoded);
    const XXH128_hash_t hash = XXH3_128bits(encoded.data(), encoded.size());
    hashes[row] = {hash.high64, hash.low64};
  }
  return hashes;
}

// Hashes are uniform, so one counting pass leaves only neighbours out of order.
std::vector<uint32_t> SortByHash(std::span<const KeyHash> hashes) {
  const size_t count = hashes.size();
  std::vector<uint32_t> next(count + 1);
  for (const KeyHash& hash : hashes) ++next[hash.Bucket(count) + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());

  std::vector<uint32_t> order(count);
  for (uint32_t i = 0; i < hashes.size(); ++i) order[next[hashes[i].Bucket(count)]++] = i;

  uint32_t begin = 0;
  for (const uint32_t end : next) {
    if (end - begin > 1) {
      std::sort(order.begin() + begin, order.begin() + end, [&](uint32_t a, uint32_t b) {
        return std::tie(hashes[a], a) < std::tie(hashes[b], b);
      });
    }
    begin = end;
  }
  return order;
}

}  // namespace headwater
