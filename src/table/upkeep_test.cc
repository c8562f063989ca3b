#include "table/upkeep.h"

#include <gtest/gtest.h>

#include <ranges>
#include <thread>

#include "base/error.h"
#include "table/own_state.h"
#include "table/sweep.h"
#include "table/test_table.h"

namespace headwater {
namespace {

using namespace std::chrono_literals;
using test::Change;
using test::Rows;

class UpkeepTest : public test::TableTest {
 protected:
  // Three files of two rows each.
  void Fill() {
    Create();
    for (const int64_t id : {1, 3, 5}) {
      Commit({{Op::kUpsert, id, -id, "a"}, {Op::kUpsert, id + 1, -id - 1, "b"}});
    }
  }

  Compaction RewriteAll(const TableWriter& from) const {
    Compaction compaction(from.table(), from.files(), std::array{from.files().numbers()});
    compaction.Run(options.files, options.cache_dir, {});
    return compaction;
  }

  std::vector<int64_t> Ids() const {
    return Scan() | std::views::keys | std::ranges::to<std::vector>();
  }

  // As another process would.
  void CompactAndSweep(Duration grace) {
    TableWriter other(Load(), options, pool);
    Upkeep upkeep(other, pool);
    upkeep.CompactNow(Upkeep::Goal::kFewFiles);
    upkeep.SweepNow(grace);
  }
};

TEST_F(UpkeepTest, ARowDeletedDuringACompactionStaysDeleted) {
  Fill();
  options.files.sort_by = {"v"};
  Commit({{Op::kDelete, 1}});
  const Compaction compaction = RewriteAll(*writer);
  Commit({{Op::kDelete, 2}, {Op::kUpsert, 5, 50}});
  ASSERT_TRUE(writer->Commit(compaction));
  EXPECT_EQ(Ids(), (std::vector<int64_t>{3, 4, 5, 6}));
  EXPECT_EQ(Scan().at(5).v, 50);
  Commit({{Op::kUpsert, 4, 40}, {Op::kDelete, 6}});
  EXPECT_EQ(Scan().at(4), (Change{Op::kUpsert, 4, 40, "b"}));
  EXPECT_EQ(Ids(), (std::vector<int64_t>{3, 4, 5}));
}

TEST_F(UpkeepTest, StagedDeletesFollowTheirRowsThroughAnothersCompaction) {
  Fill();
  Stage({{Op::kDelete, 1}, {Op::kUpsert, 3, 30}});
  CompactAndSweep(1h);
  writer->Commit(kNoState);
  EXPECT_EQ(Ids(), (std::vector<int64_t>{2, 3, 4, 5, 6}));
  EXPECT_EQ(Scan().at(3).v, 30);
}

TEST_F(UpkeepTest, ACompactionThatLostItsInputsLeavesNothing) {
  Fill();
  const Compaction compaction = RewriteAll(*writer);
  Commit({{Op::kTruncate}});
  EXPECT_FALSE(writer->Commit(compaction));
  EXPECT_TRUE(Scan().empty());
  EXPECT_FALSE(store->Get(compaction.groups().at(0).outputs.at(0).path));
}

TEST_F(UpkeepTest, AWriterWhoseUploadWasSweptIsFenced) {
  Fill();
  Stage({{Op::kUpsert, 9, 9, "slow"}});
  std::this_thread::sleep_for(2ms);
  CompactAndSweep(0s);
  EXPECT_THROW(writer->Commit(kNoState), Error);
  EXPECT_EQ(Ids(), (std::vector<int64_t>{1, 2, 3, 4, 5, 6}));
}

TEST_F(UpkeepTest, AnUploadThatIsCommittedDuringASweepStays) {
  Fill();
  Stage({{Op::kUpsert, 9, 9, "slow"}});
  Sweep sweep(Load(), 0s);
  ASSERT_TRUE(sweep.Find());
  writer->Commit(kNoState);
  writer->Edit([&](const iceberg::Table& table) { return sweep.Fence(table); });
  EXPECT_EQ(sweep.Delete(writer->table()), 0);
  EXPECT_EQ(Scan().at(9).body, "slow");
}

TEST_F(UpkeepTest, AnExpiredSnapshotStaysReadableThroughItsGrace) {
  options.retention.history = 0s;
  Fill();
  const TableReader reader(Load(), options.cache_dir);
  CompactAndSweep(1h);
  CompactAndSweep(1h);
  EXPECT_EQ(reader.Scan(0, std::vector{0})()->num_rows(), 2);
  std::this_thread::sleep_for(2ms);
  CompactAndSweep(0s);
  EXPECT_EQ(store->List(location + "/data").size(), 1);
}

class RandomUpkeepTest : public UpkeepTest, public testing::WithParamInterface<unsigned> {};

TEST_P(RandomUpkeepTest, EqualsAModelAndLevelsOff) {
  std::mt19937 random(GetParam());
  options.retention = {.history = 0s, .grace = 0s};
  if (GetParam() % 3 == 0) options.files.max_bytes = 1500;
  if (GetParam() >= 3) options.format_version = 3;
  if (GetParam() % 4 == 1) options.files.sort_by = {"body"};
  Create(GetParam() % 2 == 0 ? std::vector<std::string>{"v"} : std::vector<std::string>{});
  Upkeep upkeep(*writer, pool);
  Rows model;
  for (int round = 0; round < 150; ++round) {
    std::vector<Change> changes;
    for (unsigned n = random() % 12; n > 0; --n) ChangeAtRandom(random, model, changes);
    Commit(changes);
    upkeep.Step();
    ASSERT_EQ(Scan(), model) << "round " << round;
  }
  upkeep.Settle({});
  upkeep.SweepNow(0s);
  EXPECT_EQ(Scan(), model);
  EXPECT_LT(store->List(location + "/data").size(), 60);
  EXPECT_LE(Load().snapshots().size(), 2);
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomUpkeepTest, testing::Range(0U, 6U));

}  // namespace
}  // namespace headwater
