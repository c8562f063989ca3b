#include "table/writer.h"

#include <gtest/gtest.h>

#include <fstream>
#include <random>

#include "base/error.h"
#include "table/test_table.h"

namespace headwater {
namespace {

using test::Change;
using test::Rows;
using WriterTest = test::TableTest;

TEST_F(WriterTest, StagedChangesAppearAtOnceOrNotAtAll) {
  Create();
  Commit({{Op::kUpsert, 1, 1, "a"}});
  Stage({{Op::kUpsert, 2, 2, "b"}, {Op::kDelete, 1}});
  Stage({{Op::kUpsert, 2, 3}});
  EXPECT_EQ(Scan(), (Rows{{1, {Op::kUpsert, 1, 1, "a"}}}));
  writer->Commit(kNoState);
  EXPECT_EQ(Scan(), (Rows{{2, {Op::kUpsert, 2, 3, "b"}}}));

  const size_t files = store->List(location + "/data").size();
  Stage({{Op::kUpsert, 9, 9, "never"}});
  Reopen();
  EXPECT_EQ(store->List(location + "/data").size(), files);
}

TEST_F(WriterTest, APatchWithNoBaseIsAwaitedAcrossARestart) {
  Create();
  Commit({{Op::kUpsert, 7, 1}});
  Reopen();
  ASSERT_EQ(writer->awaited().size(), 1);
  EXPECT_EQ(writer->awaited().begin()->second.source_key, "7");
  EXPECT_TRUE(Scan().empty());
  Commit({{Op::kUpsert, 7, 1, "read again"}});
  EXPECT_TRUE(writer->awaited().empty());
  for (const std::string& name : store->List(location + "/_headwater")) {
    EXPECT_FALSE(name.ends_with(".awaited"));
  }
}

TEST_F(WriterTest, PatchesOfHugeValuesMayFollowThoseOfSmallOnes) {
  Create();
  Rows expected;
  std::vector<Change> rows;
  std::vector<Change> patches;
  for (int64_t id = 0; id < 120; ++id) {
    rows.push_back({Op::kUpsert, id, 0, std::string(id < 100 ? 1 : 2 * kMiB, 'x')});
    patches.push_back({Op::kUpsert, id, 1});
    (expected[id] = rows.back()).v = 1;
  }
  Commit(rows);
  Commit(patches);
  EXPECT_TRUE(Scan() == expected);
}

TEST_F(WriterTest, AStaleRowIsNoBaseAndGoesWhenAbandoned) {
  Create();
  Commit({{Op::kUpsert, 1, 1, "old"}});
  Commit({{Op::kReread, 1}});
  Commit({{Op::kUpsert, 1, 2}});
  EXPECT_EQ(Scan().at(1).v, 1);
  writer->staging().AbandonAwaited();
  writer->Commit(kNoState);
  EXPECT_TRUE(Scan().empty());
}

TEST_F(WriterTest, TheSlowerOfTwoWritersIsFenced) {
  Create();
  TableWriter other(Load(), options, pool);
  other.Stage(test::MakeChanges({{Op::kUpsert, 1, 1, "late"}}));
  Stage({{Op::kUpsert, 1, 2, "first"}});
  writer->Commit(TableWriter::State{.summary = {{"headwater.position", "1"}}});
  try {
    other.Commit(kNoState);
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::kConflict);
  }
  EXPECT_EQ(Scan().at(1).body, "first");
}

TEST_F(WriterTest, ADamagedRunIsRebuilt) {
  Create();
  Commit({{Op::kUpsert, 1, 1, "a"}, {Op::kUpsert, 2, 1, "b"}});
  writer.reset();
  std::fstream(Runs().at(0), std::ios::in | std::ios::out).write("damage", 6);
  Reopen();
  Commit({{Op::kUpsert, 1, 2}, {Op::kUpsert, 2, 2}});
  EXPECT_EQ(Scan(), (Rows{{1, {Op::kUpsert, 1, 2, "a"}}, {2, {Op::kUpsert, 2, 2, "b"}}}));
}

TEST_F(WriterTest, AReaderOfAnOldSnapshotIsNotMisledByLaterMerges) {
  Create();
  Commit({{Op::kUpsert, 1, 0, "a"}});
  TableReader reader(Load(), options.cache_dir);
  for (int64_t v = 1; v <= 60; ++v) {
    Commit({{Op::kUpsert, 1, v}});
    pool.Submit([] {}).wait();
  }
  EXPECT_LT(Runs().size(), 10);
  const auto keys = Ok(test::MakeChanges({{.id = 1}}).rows->SelectColumns({0}));
  EXPECT_EQ(test::RowsOf(*reader.Get(*keys)), (std::vector<Change>{{Op::kUpsert, 1, 0, "a"}}));
}

class RandomWriterTest : public WriterTest, public testing::WithParamInterface<unsigned> {};

TEST_P(RandomWriterTest, EqualsAModel) {
  std::mt19937 random(GetParam());
  if (GetParam() % 3 == 0) options.files.max_bytes = 300;
  options.resident_index_bytes = 1000;
  Create(GetParam() % 2 == 0 ? std::vector<std::string>{"v"} : std::vector<std::string>{});
  Rows committed;
  Rows model;
  for (int round = 0; round < 80; ++round) {
    std::vector<Change> changes;
    for (unsigned n = random() % 40; n > 0; --n) ChangeAtRandom(random, model, changes);
    Stage(changes);
    ASSERT_TRUE(writer->awaited().empty());
    if (const unsigned roll = random() % 10; roll < 5) {
      writer->Commit(kNoState);
      committed = model;
      ASSERT_EQ(Scan(), model);
      ASSERT_EQ(writer->files().live_row_count(), model.size());
    } else if (roll == 5) {
      writer.reset();
      pool.Submit([] {}).wait();
      if (random() % 2 == 0) std::filesystem::remove_all(options.cache_dir);
      Reopen();
      model = committed;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomWriterTest, testing::Range(0U, 6U));

}  // namespace
}  // namespace headwater
