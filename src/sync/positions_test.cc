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

WriteJob JobOf(ChangeBatch changes, const ShardState& state) {
  static const auto definition = std::make_shared<const ShardDefinition>(
      ShardDefinition{.columns = {{{1, "id", {TypeKind::kLong}, "id"},
                                   {2, "v", {TypeKind::kLong}, "v"},
                                   {3, "body", {TypeKind::kString}, "body"}}}});
  WriteJob job{.must_commit = true};
  job.updates.push_back({kDefaultName, Shard{state, definition}});
  if (changes.size() > 0) job.updates.back().steps.push_back({.batch = std::move(changes)});
  return job;
}

TEST(CommitQueue, AChangeOfColumnsCommitsByItself) {
  CommitQueue queue;
  for (int item = 1; item <= 4; ++item) {
    WriteJob job = JobOf({}, {});
    if (item == 3) job.change.emplace();
    queue.Push(std::move(job));
  }
  EXPECT_EQ(queue.Take(kGiB).updates.size(), 2);
  EXPECT_TRUE(queue.Take(kGiB).change);
  EXPECT_EQ(queue.taken(), 3);
  EXPECT_FALSE(queue.Take(kGiB).change);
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
  ThreadPool pool(1);
  SyncMemory memory(kGiB);
  const SyncContext context{.pool = pool, .upkeep_pool = pool, .memory = memory};
  const TableSpec spec{
      .catalog = iceberg::InFolder(OpenLocalStore(), LocalLocation(folder.path() / "t")),
      .from = TablePattern({"public", "t"}),
      .writer = {.cache_dir = folder.path() / "cache"}};
  JobWriter writer(Define(test::ChangeSchema()), {}, spec, context);
  std::vector<test::Change> patches(100'001);
  for (size_t i = 0; i < patches.size(); ++i) patches[i].id = i;
  ShardState copied;
  copied.copy.Start({});

  const WriteResult result = writer.Run(JobOf(test::MakeChanges(patches), copied));
  EXPECT_EQ(result.voided_copies.at(kDefaultName), 0);
  EXPECT_TRUE(result.awaited.empty());
  EXPECT_FALSE(writer.Run(JobOf({}, copied)).committed->live);
  const TableState stored = ReadTableState(*iceberg::Table::Load(spec.catalog));
  EXPECT_FALSE(stored.shards.at(kDefaultName).state.copy.remaining);

  copied.copy.number = 1;
  EXPECT_TRUE(writer.Run(JobOf({}, copied)).committed->live);
}

}  // namespace
}  // namespace headwater
