#include <gtest/gtest.h>

#include "base/temporary_folder.h"
#include "model/test_changes.h"
#include "sync/commit_queue.h"
#include "sync/job_writer.h"
#include "sync/log_check.h"
#include "sync/source_record.h"

namespace headwater {
namespace {

constexpr Timestamp kNoon = Timestamp(std::chrono::hours(12));

ShardState At(uint64_t position) { return {.position = LogPosition{position}}; }

TEST(CommitQueue, WholeTransactionsDoNotWaitForALargeOne) {
  MemoryBudget budget(kGiB);
  CommitQueue queue(budget);
  const ChangeBatch batch = test::MakeChanges({{Op::kUpsert, 1, 1, "a"}});
  queue.Push(batch);
  queue.Seal(At(10));
  queue.Push(batch);
  queue.Push(batch);
  EXPECT_EQ(queue.Take(kGiB).commit->position, LogPosition{10});

  const WriteJob pieces = queue.Take(kGiB);
  EXPECT_EQ(pieces.batches.size(), 2);
  EXPECT_FALSE(pieces.commit);
  queue.Seal(At(20));
  EXPECT_EQ(queue.Take(kGiB).commit->position, LogPosition{20});
  queue.Seal(At(30));
  EXPECT_TRUE(queue.empty());
}

TEST(CopyPlan, HandsOutEachUnitOnce) {
  CopyPlan plan;
  plan.Start({{"a", 0, 10, 100}, {"b", 0, 10, 100}});
  const CopyRange first = *plan.Next({}, 400);
  const CopyRange second = *plan.Next({&first, 1}, 1);
  EXPECT_EQ(first, (CopyRange{"a", 0, 4, 100}));
  EXPECT_EQ(second, (CopyRange{"a", 4, 5, 100}));
  plan.MarkCopied(second);
  EXPECT_DOUBLE_EQ(1 - plan.fraction(), 0.95);
  int64_t units = 1;
  while (const auto range = plan.Next({}, 300)) {
    units += range->end - range->begin;
    plan.MarkCopied(*range);
  }
  EXPECT_EQ(units, 20);
  EXPECT_TRUE(plan.done());
}

TEST(LogCheck, WantsTheLastTransactionAndNoneAfterIt) {
  const ShardState state{.position = LogPosition{100}, .witness = {LogPosition{50}, kNoon}};
  const TransactionMark witness{.position = LogPosition{50}, .committed_at = kNoon};

  LogCheck same(state, LogPosition{10});
  same.See({.position = LogPosition{20}});
  same.See(witness);
  EXPECT_FALSE(same.passed());
  same.Reach(LogPosition{100});
  EXPECT_TRUE(same.passed());

  EXPECT_THROW(LogCheck(state, LogPosition{10}).Reach(LogPosition{100}), Error);
  EXPECT_THROW(LogCheck(state, LogPosition{10}).See({.position = LogPosition{50}}), Error);
  EXPECT_THROW(LogCheck(state, LogPosition{60}).See({.position = LogPosition{70}}), Error);
  EXPECT_NO_THROW(LogCheck(state, LogPosition{60}).Reach(LogPosition{100}));
}

TEST(SourceRecord, AStalledProcessCannotReplaceANewerOne) {
  const TemporaryFolder folder;
  const auto open = [&] {
    return SourceRecordFile(OpenLocalStore(), LocalLocation(folder.path()), "app");
  };
  SourceRecordFile stalled = open();
  SourceRecordFile active = open();
  active.Save({.process = "active"});
  EXPECT_THROW(stalled.Save({.process = "stalled"}), Error);
  for (int i = 0; i < 10; ++i) active.Save({.process = "active"});
  stalled.Save({.process = "stalled"});
  EXPECT_EQ(open().Load().process, "active");
}

TEST(JobWriter, TooManyAwaitedKeysVoidTheCopyInTheSameCommit) {
  const TemporaryFolder folder;
  const auto store = OpenLocalStore();
  const std::string location = LocalLocation(folder.path() / "t");
  ThreadPool pool(1);
  JobWriter writer(
      iceberg::Table::Create(iceberg::InFolder(store, location), Define(test::ChangeSchema())),
      {.cache_dir = folder.path() / "cache"}, pool, pool);
  std::vector<test::Change> patches(100'001);
  for (size_t i = 0; i < patches.size(); ++i) patches[i].id = i;
  ShardState copied = At(10);
  copied.copy.Start({});

  const WriteResult result =
      writer.Run({.batches = {test::MakeChanges(patches)}, .commit = copied});
  EXPECT_EQ(result.voided_copy, 0);
  EXPECT_TRUE(result.awaited.empty());
  EXPECT_FALSE(writer.Run({.commit = copied}).committed->live);
  EXPECT_FALSE(ReadCommittedState(*iceberg::Table::Load(iceberg::InFolder(store, location)))
                   ->shard.copy.remaining);

  copied.copy.number = 1;
  EXPECT_TRUE(writer.Run({.commit = copied}).committed->live);
}

}  // namespace
}  // namespace headwater
