#include "table/review.h"

#include <gmock/gmock.h>

#include <ranges>

#include "table/column_change.h"
#include "table/test_table.h"
#include "table/upkeep.h"

namespace headwater::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using enum Review::Mark;

class ReviewTest : public TableTest {
 protected:
  void SetUp() override {
    Create();
    for (const int64_t id : {1, 2, 3, 4}) Commit({{Op::kUpsert, id, id, "a"}});
  }

  Review& review() { return writer->staging().review(); }

  Review::Findings Compare(const std::vector<Change>& rows) {
    return review().Compare(MakeChanges(rows), std::vector<std::string>{"v", "body"});
  }

  std::vector<int64_t> End(Review::Mark mark) {
    std::vector<int64_t> ids;
    review().End(mark, {}, [&](const auto& keys) {
      for (const auto id : arrow::Int64Array(keys->column_data(0))) ids.push_back(*id);
    });
    std::ranges::sort(ids);
    return ids;
  }

  void Compact(TableWriter& by) { Upkeep(by, pool).CompactNow(Upkeep::Goal::kFewFiles); }
};

TEST_F(ReviewTest, FindsWhatIsMissingDifferentAndExtra) {
  review().Begin(kUnchecked, {});
  const auto found =
      Compare({{Op::kUpsert, 9, 9, "a"}, {Op::kUpsert, 1, 1, "a"}, {Op::kUpsert, 2, 2, "b"}});
  EXPECT_THAT(found.missing, ElementsAre(0));
  EXPECT_THAT(found.different, ElementsAre(2));
  Commit({{Op::kUpsert, 3, 30}});
  EXPECT_THAT(writer->awaited(), IsEmpty());
  EXPECT_THAT(End(kUnchecked), ElementsAre(4));
}

TEST_F(ReviewTest, NoPatchBuildsOnAStaleRowAndItsRowStays) {
  review().Begin(kStale, {});
  Compare({{Op::kUpsert, 1, 1, "a"}});
  Commit({{Op::kUpsert, 1, 10}, {Op::kUpsert, 2, 20}});
  EXPECT_EQ(writer->awaited().size(), 1);
  EXPECT_THAT(End(kStale), ElementsAre(3, 4));
}

TEST_F(ReviewTest, MarksFollowTheirRowsThroughCompactionsAndRestarts) {
  review().Begin(kStale, {});
  Compare({{Op::kUpsert, 1, 1, "a"}});
  writer->Commit(kNoState);
  Compact(*writer);
  Reopen();
  Commit({{Op::kUpsert, 2, 20, "b"}});
  options.intent = Intent::kPatchExisting;
  TableWriter other(Load(), options, pool);
  other.Stage(MakeChanges({{Op::kUpsert, 3, 30}}));
  other.Commit();
  Compact(other);
  writer->Refresh();
  EXPECT_THAT(End(kStale), ElementsAre(3, 4));
}

TEST_F(ReviewTest, MarksOnFilesThatWereSweptAreKnownToBeLost) {
  review().Begin(kStale, {});
  writer->Commit(kNoState);
  const std::string path = writer->files()[0].path;
  Compact(*writer);
  store->Delete(path);
  Reopen();
  EXPECT_TRUE(writer->staging().lost_stale_marks());
}

TEST_F(ReviewTest, ANewKeyLeavesOneRowForEachOfItsValues) {
  Commit({{Op::kUpsert, 5, 4, "b"}});
  ColumnChange change{ChangeSchema(), {"id", "v", "body"}};
  change.columns.key = {1};
  writer->Commit(kNoState,
                 [&](const iceberg::Table& table) { return ChangeColumns(table, change); });
  Reopen();
  EXPECT_EQ(Scan().size(), 4);
  Commit({{Op::kDelete, 0, 4}, {Op::kUpsert, 7, 1, "c"}});
  EXPECT_THAT(Scan() | std::views::keys | std::ranges::to<std::vector>(), ElementsAre(2, 3, 7));
}

}  // namespace
}  // namespace headwater::test
