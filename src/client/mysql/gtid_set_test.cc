#include "client/mysql/gtid_set.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

#include "base/error.h"

namespace headwater::mysql {
namespace {

const std::string kA = "3e11fa47-71ca-11e1-9e33-c80aa9429562";
const std::string kB = "aaaaaaaa-0000-0000-0000-000000000000";

TEST(GtidSetTest, PrintsWhatItReadsInOneForm) {
  const GtidSet set = GtidSet::Parse(
      kB + ":Night:4:1-2,\n 3E11FA47-71CA-11E1-9E33-C80AA9429562:7:1-3:4," + kB + ":9");
  EXPECT_EQ(set.ToString(), kA + ":1-4:7," + kB + ":9:night:1-2:4");
  EXPECT_EQ(set.size(), 9);
  EXPECT_TRUE(GtidSet::Parse("").empty());
}

TEST(GtidSetTest, RefusesWhatIsNoSet) {
  for (const std::string& text : {kA, kA + ":", kA + ":0", kA + ":3-2", kA + ":1-", kA + ":tag",
                                  kA + ":1:" + std::string(33, 't') + ":1", kA + ":1:no-tag:1",
                                  kA + ":9223372036854775808", std::string("3e11:1")}) {
    EXPECT_THROW(GtidSet::Parse(text), Error) << text;
  }
}

TEST(GtidSetTest, AgreesWithASetOfNumbers) {
  constexpr uint64_t kMost = 40;
  std::mt19937 random(1);
  const Origin origin{.tag = "t"};
  const auto draw = [&] {
    std::pair<GtidSet, std::set<uint64_t>> both;
    for (uint64_t count = random() % 8; count > 0; --count) {
      const uint64_t begin = 1 + random() % (kMost - 5);
      const uint64_t end = begin + 1 + random() % 5;
      both.first.Add(origin, {begin, end});
      for (uint64_t number = begin; number < end; ++number) both.second.insert(number);
    }
    return both;
  };
  for (int round = 0; round < 2000; ++round) {
    const auto [a, in_a] = draw();
    const auto [b, in_b] = draw();
    const GtidSet left = a.Without(b);
    for (uint64_t number = 1; number <= kMost; ++number)
      ASSERT_EQ(left.Has({origin, number}), in_a.contains(number) && !in_b.contains(number));
    ASSERT_EQ(a.size(), in_a.size());
    ASSERT_EQ(a.Has(b), std::ranges::includes(in_a, in_b));
    ASSERT_EQ(GtidSet::Parse(left.ToString()), left);
  }
}

}  // namespace
}  // namespace headwater::mysql
