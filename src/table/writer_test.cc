#include "table/writer.h"

#include <gtest/gtest.h>

#include <fstream>
#include <random>

#include "base/error.h"
#include "base/temporary_folder.h"
#include "model/test_changes.h"
#include "table/reader.h"

namespace headwater {
namespace {

using test::Change;
using Rows = std::map<int64_t, Change>;

class WriterTest : public testing::Test {
 protected:
  void Create(const std::vector<std::string>& partition_by = {}) {
    const Schema schema = StoredSchema(test::ChangeSchema());
    iceberg::Table::Create(store, location, schema,
                           iceberg::ParsePartitionSpec(partition_by, schema), {});
    Reopen();
  }

  iceberg::Table Load() const { return *iceberg::Table::Load(store, location); }
  void Reopen() { writer.emplace(Load(), options, pool); }
  void Stage(const std::vector<Change>& changes) { writer->Stage(test::MakeChanges(changes)); }

  void Commit(const std::vector<Change>& changes) {
    Stage(changes);
    writer->Commit({});
  }

  Rows Scan() const {
    const TableReader reader(Load(), options.cache_dir);
    Rows rows;
    for (size_t part = 0; part < reader.part_count(); ++part) {
      const auto next = reader.Scan(part, std::vector{0, 1, 2});
      while (const auto batch = next()) {
        for (const Change& row : test::RowsOf(*batch)) {
          EXPECT_TRUE(rows.emplace(row.id, row).second) << "two rows of " << row.id;
        }
      }
    }
    return rows;
  }

  std::vector<std::filesystem::path> Runs() const {
    return {std::filesystem::directory_iterator(options.cache_dir / Load().uuid()), {}};
  }

  TemporaryFolder folder;
  std::shared_ptr<ObjectStore> store = OpenLocalStore();
  std::string location = LocalLocation(folder.path() / "t");
  WriterOptions options{.cache_dir = folder.path() / "cache"};
  ThreadPool pool{1};
  std::optional<TableWriter> writer;
};

TEST_F(WriterTest, StagedChangesAppearAtOnceOrNotAtAll) {
  Create();
  Commit({{Op::kUpsert, 1, 1, "a"}});
  Stage({{Op::kUpsert, 2, 2, "b"}, {Op::kDelete, 1}});
  Stage({{Op::kUpsert, 2, 3}});
  EXPECT_EQ(Scan(), (Rows{{1, {Op::kUpsert, 1, 1, "a"}}}));
  writer->Commit({});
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
  EXPECT_EQ(writer->awaited().begin()->second, "7");
  EXPECT_TRUE(Scan().empty());
  Commit({{Op::kUpsert, 7, 1, "read again"}});
  EXPECT_TRUE(writer->awaited().empty());
  for (const std::string& name : store->List(location + "/metadata")) {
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
  writer->AbandonAwaited();
  writer->Commit({});
  EXPECT_TRUE(Scan().empty());
}

TEST_F(WriterTest, TheSlowerOfTwoWritersIsFenced) {
  Create();
  TableWriter other(Load(), options, pool);
  other.Stage(test::MakeChanges({{Op::kUpsert, 1, 1, "late"}}));
  Commit({{Op::kUpsert, 1, 2, "first"}});
  try {
    other.Commit({});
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

// Appends a change that a database could make to `model`, and applies it there.
void ChangeAtRandom(std::mt19937& random, Rows& model, std::vector<Change>& changes) {
  const int64_t id = random() % 60;
  const int64_t other = random() % 60;
  const int64_t v = random() % 4;
  const unsigned roll = random() % 400;
  if (roll == 0) {
    changes.push_back({Op::kTruncate});
    model.clear();
  } else if (!model.contains(id) || roll < 80) {
    changes.push_back(model[id] = {Op::kUpsert, id, v, std::to_string(random())});
  } else if (roll < 160) {
    changes.push_back({Op::kDelete, id});
    model.erase(id);
  } else if (roll < 240 && !model.contains(other)) {
    changes.insert(changes.end(), {{Op::kDelete, id}, {Op::kRekey, other, v}});
    model[other] = {Op::kUpsert, other, v, model[id].body};
    model.erase(id);
  } else {
    changes.push_back({Op::kUpsert, id, v});
    model[id].v = v;
  }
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
      writer->Commit({});
      committed = model;
      ASSERT_EQ(Scan(), model);
      ASSERT_EQ(writer->row_count(), model.size());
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
