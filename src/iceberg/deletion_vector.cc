#include "iceberg/deletion_vector.h"

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <zlib.h>

#include <nlohmann/json.hpp>

#include <bit>
#include <utility>

#include "base/arrow_status.h"
#include "iceberg/damage.h"
#include "iceberg/parquet_schema.h"
#include "iceberg/schema_json.h"
#include "iceberg/value.h"

namespace headwater::iceberg {
namespace {

constexpr std::string_view kFileMagic = "PFA1";
constexpr std::string_view kVectorMagic = "\xD1\xD3\x39\x64";
constexpr int32_t kPositionFieldId = 2147483645;

std::string BigEndian(uint32_t number) { return ToBytes(std::byteswap(number)); }

// With its length before it and its checksum after it.
std::string Frame(std::string_view body) {
  const uint32_t sum = crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size());
  return BigEndian(body.size()).append(body).append(BigEndian(sum));
}

}  // namespace

// The body counts its bitmaps, and gives each after the high 32 bits of its positions.
std::string EncodeVector(roaring::Roaring rows) {
  rows.runOptimize();
  std::string bitmap(rows.getSizeInBytes(), '\0');
  rows.write(bitmap.data());
  return Frame(std::string(kVectorMagic) + ToBytes<int64_t>(1) + ToBytes<uint32_t>(0) + bitmap);
}

std::optional<roaring::Roaring> DecodeVector(std::string_view blob) {
  if (blob.size() < 20) return std::nullopt;
  const std::string_view body = blob.substr(4, blob.size() - 8);
  if (!body.starts_with(kVectorMagic) || Frame(body) != blob) return std::nullopt;
  if (body.size() < 16 || FromBytes<uint32_t>(body.substr(12)) != 0) return roaring::Roaring();
  const std::string_view bitmap = body.substr(16);
  auto* const read =
      roaring::api::roaring_bitmap_portable_deserialize_safe(bitmap.data(), bitmap.size());
  if (read == nullptr) return std::nullopt;
  roaring::Roaring rows(read);
  if (!roaring::api::roaring_bitmap_internal_validate(&rows.roaring, nullptr)) return std::nullopt;
  return rows;
}

std::vector<DataFile> WriteVectors(ObjectStore& store, const std::string& path,
                                   std::span<const Vector> vectors) {
  std::string bytes(kFileMagic);
  Json blobs = Json::array();
  std::vector<DataFile> files;
  for (const auto& [data_path, partition, rows] : vectors) {
    const std::string encoded = EncodeVector(rows);
    const Blob blob{data_path, std::ssize(bytes), std::ssize(encoded)};
    bytes += encoded;
    blobs.push_back({{"type", "deletion-vector-v1"},
                     {"fields", Json::array({kPositionFieldId})},
                     {"snapshot-id", -1},
                     {"sequence-number", -1},
                     {"offset", blob.offset},
                     {"length", blob.size_bytes},
                     {"properties",
                      {{"referenced-data-file", data_path},
                       {"cardinality", std::to_string(rows.cardinality())}}}});
    files.push_back({.content = Content::kPositionDeletes,
                     .path = path,
                     .partition = partition,
                     .record_count = static_cast<int64_t>(rows.cardinality()),
                     // Some readers match deletes to data files only by these bounds.
                     .metrics = {{PositionDeleteSchema().fields[0].id,
                                  {.lower = data_path, .upper = data_path}}},
                     .vector = blob});
  }
  const std::string footer = ToText({{"blobs", blobs}});
  bytes.append(kFileMagic).append(footer).append(ToBytes<uint32_t>(footer.size()));
  bytes.append(ToBytes<uint32_t>(0)).append(kFileMagic);
  store.Put(path, bytes);
  for (DataFile& file : files) file.size_bytes = std::ssize(bytes);
  return files;
}

roaring::Roaring ReadVector(ObjectStore& store, const DataFile& file) {
  const Blob& blob = file.vector.value();
  const auto opened = store.Open(file.path);
  if (blob.offset >= 0 && blob.size_bytes >= 0 &&
      blob.offset <= Ok(opened->GetSize()) - blob.size_bytes) {
    auto rows = DecodeVector(std::string_view(*Ok(opened->ReadAt(blob.offset, blob.size_bytes))));
    if (rows && std::cmp_equal(rows->cardinality(), file.record_count)) return *std::move(rows);
  }
  throw DamagedMetadata(file.path, "a deletion vector fails its checks");
}

}  // namespace headwater::iceberg
