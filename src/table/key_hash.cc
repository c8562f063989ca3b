#include "table/key_hash.h"

#include <arrow/api.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <tuple>
#include <utility>

namespace headwater {
namespace {

// Rows are encoded so many at a time before they are hashed, since reading bytes back at once from
// several small writes stalls the processor.
constexpr size_t kRowsPerStep = 32;

class Encoder {
 public:
  size_t size() const { return size_; }
  const char* data() const { return bytes_.data(); }
  void Clear() { size_ = 0; }

  void AppendCell(const arrow::ArraySpan& column, int width, int64_t row) {
    const uint8_t* const validity = column.buffers[0].data;
    const bool is_set =
        validity == nullptr || arrow::bit_util::GetBit(validity, column.offset + row);
    AppendNumber(is_set);
    if (!is_set) return;
    switch (column.type->id()) {
      case arrow::Type::BOOL:
        return AppendNumber(arrow::bit_util::GetBit(column.buffers[1].data, column.offset + row));
      case arrow::Type::INT32:
        return AppendNumber<int64_t>(column.GetValues<int32_t>(1)[row]);
      case arrow::Type::FLOAT:
        return AppendNumber<double>(column.GetValues<float>(1)[row]);
      case arrow::Type::STRING:
      case arrow::Type::BINARY: {
        const int32_t* const offsets = column.GetValues<int32_t>(1) + row;
        AppendNumber(offsets[1] - offsets[0]);
        if (offsets[1] > offsets[0])
          Append(column.buffers[2].data + offsets[0], offsets[1] - offsets[0]);
        return;
      }
      case arrow::Type::LIST:
      case arrow::Type::STRUCT:
        return AppendChildren(column, row);
      default:
        if (width == sizeof(int64_t)) return AppendNumber(column.GetValues<int64_t>(1)[row]);
        Append(column.buffers[1].data + (column.offset + row) * width, width);
    }
  }

 private:
  void AppendChildren(const arrow::ArraySpan& column, int64_t row) {
    if (column.type->id() == arrow::Type::STRUCT) {
      for (const arrow::ArraySpan& field : column.child_data)
        AppendCell(field, field.type->byte_width(), column.offset + row);
      return;
    }
    const int32_t* const offsets = column.GetValues<int32_t>(1) + row;
    AppendNumber(offsets[1] - offsets[0]);
    const arrow::ArraySpan& elements = column.child_data[0];
    const int width = elements.type->byte_width();
    for (int32_t at = offsets[0]; at < offsets[1]; ++at) AppendCell(elements, width, at);
  }

  template <typename T>
  void AppendNumber(T number) {
    Append(&number, sizeof number);
  }

  void Append(const void* bytes, size_t count) {
    if (size_ + count > bytes_.size()) [[unlikely]]
      bytes_.resize(2 * (size_ + count));
    std::memcpy(&bytes_[std::exchange(size_, size_ + count)], bytes, count);
  }

  std::vector<char> bytes_;
  size_t size_ = 0;
};

}  // namespace

std::vector<KeyHash> HashKeys(const arrow::RecordBatch& rows, std::span<const int> key) {
  constexpr size_t kBytesPerStep = 16 * 1024;
  std::vector<std::pair<arrow::ArraySpan, int>> columns;
  for (const int column : key) {
    const arrow::ArrayData& cells = *rows.column_data()[column];
    columns.emplace_back(cells, cells.type->byte_width());
  }
  std::vector<KeyHash> hashes;
  hashes.reserve(rows.num_rows());
  Encoder encoder;
  std::array<size_t, kRowsPerStep + 1> bounds{};
  for (int64_t row = 0; row < rows.num_rows(); encoder.Clear()) {
    size_t count = 0;
    for (; count < kRowsPerStep && row < rows.num_rows() && encoder.size() < kBytesPerStep; ++row) {
      for (const auto& [cells, width] : columns) encoder.AppendCell(cells, width, row);
      bounds[++count] = encoder.size();
    }
    for (size_t at = 0; at < count; ++at) {
      const XXH128_hash_t hash =
          XXH3_128bits(encoder.data() + bounds[at], bounds[at + 1] - bounds[at]);
      hashes.push_back({hash.high64, hash.low64});
    }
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
