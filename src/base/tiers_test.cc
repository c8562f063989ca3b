#include "base/tiers.h"

#include <gtest/gtest.h>

#include <numeric>
#include <vector>

namespace headwater {
namespace {

TEST(Tiers, KeepCountAndRewritesLogarithmic) {
  std::vector<size_t> sizes;
  size_t rewritten = 0;
  for (int commit = 0; commit < 100'000; ++commit) {
    sizes.push_back(1);
    const size_t count = CountToMerge(sizes, 4);
    if (count == 0) continue;
    const size_t merged = std::reduce(sizes.end() - count, sizes.end());
    sizes.resize(sizes.size() - count);
    sizes.push_back(merged);
    rewritten += merged;
    ASSERT_LT(sizes.size(), 24);
  }
  EXPECT_LT(rewritten, 12 * 100'000);
}

}  // namespace
}  // namespace headwater
