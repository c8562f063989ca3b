#include "iceberg/deletion_vector.h"

#include <gtest/gtest.h>

namespace headwater::iceberg {
namespace {

TEST(DeletionVector, ComesBackWithEveryKindOfContainer) {
  roaring::Roaring rows = {0, 7, 4'000'000'000};
  rows.addRange(100'000, 200'000);
  for (uint32_t row = 300'000; row < 320'000; row += 2) rows.add(row);
  EXPECT_EQ(DecodeVector(EncodeVector(rows)), rows);
}

TEST(DeletionVector, AnyCutOrChangedByteIsNoticed) {
  const std::string blob = EncodeVector({1, 5, 70'000});
  for (size_t at = 0; at < blob.size(); ++at) {
    std::string changed = blob;
    changed[at] ^= 1;
    EXPECT_FALSE(DecodeVector(changed));
    EXPECT_FALSE(DecodeVector(blob.substr(0, at)));
  }
}

}  // namespace
}  // namespace headwater::iceberg
