#pragma once

#include <roaring/roaring.hh>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "iceberg/data_file.h"
#include "store/object_store.h"

namespace headwater::iceberg {

// A deletion vector's blob. Decoding gives nothing for a damaged one, and leaves out positions of
// 2^32 or more, which no file that we read has.
std::string EncodeVector(roaring::Roaring rows);
std::optional<roaring::Roaring> DecodeVector(std::string_view blob);

struct Vector {
  std::string data_path;
  Partition partition;
  const roaring::Roaring& rows;
};

// Writes one Puffin file, and returns the entry of each vector.
std::vector<DataFile> WriteVectors(ObjectStore& store, const std::string& path,
                                   std::span<const Vector> vectors);

// Throws an input error that names the file.
roaring::Roaring ReadVector(ObjectStore& store, const DataFile& file);

}  // namespace headwater::iceberg
