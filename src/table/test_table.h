#pragma once

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "base/temporary_folder.h"
#include "model/test_changes.h"
#include "table/reader.h"
#include "table/writer.h"

// For tests: a table of ChangeSchema in a folder of its own, and random changes to it.
namespace headwater::test {

using Rows = std::map<int64_t, Change>;

class TableTest : public testing::Test {
 protected:
  void Create(const std::vector<std::string>& partition_by = {}, const TableRules& rules = {}) {
    iceberg::Table::Create(iceberg::InFolder(store, location),
                           Define(ChangeSchema(), rules, partition_by));
    Reopen();
  }

  iceberg::Table Load() const { return *iceberg::Table::Load(iceberg::InFolder(store, location)); }
  void Reopen() { writer.emplace(Load(), options, pool); }
  void Stage(const std::vector<Change>& changes) { writer->Stage(MakeChanges(changes)); }

  void Commit(const std::vector<Change>& changes) {
    Stage(changes);
    writer->Commit(kNoState);
  }

  // The current snapshot, unless another is named.
  Rows Scan(std::optional<iceberg::SnapshotId> snapshot = std::nullopt) const {
    const TableReader reader(Load(), options.cache_dir, snapshot);
    Rows rows;
    for (size_t part = 0; part < reader.part_count(); ++part) {
      const auto next = reader.Scan(part, std::vector{0, 1, 2});
      while (const auto batch = next()) {
        for (const Change& row : RowsOf(*batch)) {
          EXPECT_TRUE(rows.emplace(row.id, row).second) << "two rows of " << row.id;
        }
      }
    }
    return rows;
  }

  std::vector<std::filesystem::path> Runs() const {
    return {std::filesystem::directory_iterator(options.cache_dir / Load().uuid()), {}};
  }

  static inline const TableWriter::State kNoState;

  TemporaryFolder folder;
  std::shared_ptr<ObjectStore> store = OpenLocalStore();
  std::string location = LocalLocation(folder.path() / "t");
  WriterOptions options{.cache_dir = folder.path() / "cache"};
  ThreadPool pool{1};
  std::optional<TableWriter> writer;
};

// Appends a change that a database could make to `model`, and applies it there.
inline void ChangeAtRandom(std::mt19937& random, Rows& model, std::vector<Change>& changes) {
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

}  // namespace headwater::test
