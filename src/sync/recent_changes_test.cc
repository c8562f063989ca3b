#include "sync/recent_changes.h"

#include <gtest/gtest.h>

#include <set>

#include "model/test_changes.h"

namespace headwater {
namespace {

using test::Change;

class View : public ReadView {
 public:
  explicit View(std::set<uint64_t> seen) : seen_(std::move(seen)) {}
  bool Sees(const TransactionMark& mark) const override {
    return seen_.contains(std::to_underlying(mark.id));
  }

 private:
  std::set<uint64_t> seen_;
};

class RecentChangesTest : public testing::Test {
 protected:
  void Apply(uint64_t id, const std::vector<Change>& changes, bool keep_rows = true) {
    recent.Add({.batch = test::MakeChanges(changes),
                .transactions = {{.id = TransactionId{id}, .end_row = std::ssize(changes)}}},
               keep_rows);
  }

  std::optional<std::vector<Change>> Reconcile(std::set<uint64_t> seen) const {
    const Chunk chunk{test::MakeChanges(read), std::make_shared<View>(std::move(seen))};
    return recent.Reconcile(chunk).transform([](const ChangeBatch& batch) {
      return batch.size() == 0 ? std::vector<Change>() : test::RowsOf(*batch.rows);
    });
  }

  const std::vector<Change> read = {
      {Op::kUpsert, 1, 0, "a"}, {Op::kUpsert, 2, 0, "b"}, {Op::kUpsert, 3, 0, "c"}};
  MemoryBudget budget{10'000};
  RecentChanges recent{{0}, budget};
};

TEST_F(RecentChangesTest, UnseenChangesWin) {
  Apply(10, {{Op::kUpsert, 1, 5, "new"}, {Op::kDelete, 2}, {Op::kRekey, 9, 5}});
  EXPECT_EQ(Reconcile({}), std::vector{read[2]});
  EXPECT_EQ(Reconcile({10}), read);
}

TEST_F(RecentChangesTest, UnseenPatchesAreAppliedInOrder) {
  Apply(10, {{Op::kUpsert, 2, 5}, {Op::kUpsert, 8, 5}});
  Apply(11, {{Op::kUpsert, 2, 6}, {Op::kDelete, 1}});
  EXPECT_EQ(Reconcile({}), (std::vector<Change>{{Op::kUpsert, 2, 6, "b"}, read[2]}));
}

TEST_F(RecentChangesTest, AnUnseenTruncateTouchesAll) {
  Apply(10, {{Op::kTruncate}});
  EXPECT_EQ(Reconcile({}), std::vector<Change>());
}

TEST_F(RecentChangesTest, AChunkThatNeedsRowsWhichWereNotKeptIsVoid) {
  Apply(10, {{Op::kDelete, 1}}, /*keep_rows=*/false);
  Apply(11, {{Op::kUpsert, 1, 1, std::string(20'000, 'x')}});
  EXPECT_FALSE(budget.full());
  EXPECT_FALSE(Reconcile({10}));
  EXPECT_FALSE(Reconcile({11}));
  EXPECT_EQ(Reconcile({10, 11}), read);
}

TEST_F(RecentChangesTest, ForgetsOnlyWhatIsSeen) {
  Apply(10, {{Op::kDelete, 1}});
  Apply(11, {{Op::kDelete, 2}});
  recent.ForgetSeenBy(View({11}));
  EXPECT_EQ(Reconcile({}), (std::vector{read[1], read[2]}));
}

}  // namespace
}  // namespace headwater
