#include "table/feed.h"

#include <gtest/gtest.h>

#include <ranges>

#include "table/history.h"
#include "table/test_table.h"
#include "table/upkeep.h"

namespace headwater {
namespace {

using iceberg::SnapshotId;
using test::Change;
using test::Rows;

class FeedTest : public test::TableTest {
 protected:
  // Also checks that each change fits the row that it finds. Returns how many rows the feed had.
  size_t Apply(std::optional<SnapshotId> from, SnapshotId to, int64_t memory, Rows& rows) const {
    const iceberg::Table table = Load();
    Feed feed(table, from ? table.Find(*from) : nullptr, *table.Find(to), memory);
    size_t count = 0;
    while (const auto batch = feed.Next()) {
      const std::vector<Change> changes = test::RowsOf(*batch->rows);
      for (const auto& [kind, row] : std::views::zip(batch->kinds, changes)) {
        if (kind == Feed::Kind::kInsert || kind == Feed::Kind::kUpdateAfter) {
          EXPECT_TRUE(rows.emplace(row.id, row).second);
        } else {
          EXPECT_EQ(rows.at(row.id), row);
          rows.erase(row.id);
        }
        ++count;
      }
    }
    return count;
  }

  SnapshotId Current() const { return writer->table().current()->id; }
};

TEST_F(FeedTest, ACompactionShowsNothing) {
  Create();
  Commit({{Op::kUpsert, 1, 1, "a"}, {Op::kUpsert, 2, 2, "b"}});
  Commit({{Op::kUpsert, 1, 3}});
  const SnapshotId before = Current();
  Upkeep(*writer, pool).CompactNow(Upkeep::Goal::kFewFiles);
  ASSERT_NE(Current(), before);
  Rows rows = Scan(before);
  EXPECT_EQ(Apply(before, Current(), kMiB, rows), 0);
}

TEST_F(FeedTest, AConsumerThatDiedGoesThroughItsUnfinishedReadAgain) {
  Create();
  Commit({{Op::kUpsert, 1, 1, "granted"}});
  const SnapshotId granted = Current();
  iceberg::Table table = Load();
  BeginConsuming(table, "job");
  Commit({{Op::kDelete, 1}});
  table = Load();
  using Stops = std::vector<std::optional<SnapshotId>>;
  EXPECT_EQ(BeginConsuming(table, "job"), (Stops{std::nullopt, granted, Current()}));
  FinishConsuming(table, "job", Current());
  EXPECT_EQ(BeginConsuming(table, "job"), Stops{Current()});
  EXPECT_EQ(Holds(table).size(), 1);
}

class RandomFeedTest : public FeedTest, public testing::WithParamInterface<unsigned> {};

TEST_P(RandomFeedTest, TurnsAnySnapshotIntoAnyOther) {
  std::mt19937 random(GetParam());
  if (GetParam() % 3 == 0) options.files.max_bytes = 1500;
  Create(GetParam() % 2 == 0 ? std::vector<std::string>{"v"} : std::vector<std::string>{});
  Rows model;
  std::vector<std::pair<std::optional<SnapshotId>, Rows>> states(1);
  for (int round = 0; round < 40; ++round) {
    if (round > 0 && random() % 6 == 0) {
      Upkeep(*writer, pool).CompactNow(Upkeep::Goal::kFewFiles);
    } else {
      std::vector<Change> changes;
      for (unsigned n = random() % 20; n > 0; --n) ChangeAtRandom(random, model, changes);
      Commit(changes);
    }
    states.emplace_back(Current(), model);
  }
  for (int pair = 0; pair < 60; ++pair) {
    auto [from, rows] = states[random() % states.size()];
    const auto& [to, expected] = states[1 + random() % (states.size() - 1)];
    Apply(from, *to, pair % 2 == 0 ? 1000 : kMiB, rows);
    ASSERT_EQ(rows, expected);
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomFeedTest, testing::Range(0U, 6U));

}  // namespace
}  // namespace headwater
