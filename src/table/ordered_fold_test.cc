#include "table/ordered_fold.h"

#include <gtest/gtest.h>

#include "table/test_table.h"
#include "table/upkeep.h"

namespace headwater {
namespace {

using test::Change;
using test::Rows;

TEST(CellOrders, ComeBackWhateverTheirRange) {
  const CellOrders wide{INT64_MAX, INT64_MIN + 1, {{FieldId{2}, -5}, {FieldId{1999}, INT64_MAX}}};
  const CellOrders patched{7, CellOrders::kNever, {{FieldId{3}, 7}}};
  for (const CellOrders& orders : {wide, patched, CellOrders{4, 4}}) {
    EXPECT_EQ(CellOrders::Decode(orders.top, orders.Encode()), orders);
  }
}

struct Event {
  Change change;
  Intent intent;
};

// Applies the events in the order of `v`, as if none had come late.
Rows InOrder(std::vector<Event> events) {
  std::ranges::stable_sort(events, {}, [](const Event& event) { return event.change.v; });
  Rows rows;
  for (auto [change, intent] : events) {
    if (intent == Intent::kPatch && !change.body) change.body = rows[change.id].body;
    rows[change.id] = change;
    if (change.op == Op::kDelete) rows.erase(change.id);
  }
  return rows;
}

class RandomOrderTest : public test::TableTest, public testing::WithParamInterface<unsigned> {};

TEST_P(RandomOrderTest, NeitherArrivalNorBatchesChangeTheResult) {
  std::mt19937 random(GetParam());
  options.format_version = GetParam() % 2 == 0 ? 2 : 3;
  Create({}, {.order_by = "v"});
  std::vector<Event> events;
  for (int round = 0; round < 40; ++round) {
    options.intent = random() % 3 == 0 ? Intent::kReplace : Intent::kPatch;
    Reopen();
    for (int stage = 0; stage < 2; ++stage) {
      std::vector<Change> changes(random() % 12);
      for (Change& change : changes) {
        change = {random() % 4 == 0 ? Op::kDelete : Op::kUpsert,
                  static_cast<int64_t>(random() % 25),
                  static_cast<int64_t>(round / 2 + random() % 8)};
        if (change.op == Op::kUpsert && random() % 2 == 0) change.body = std::to_string(random());
        events.push_back({change, options.intent});
      }
      Stage(changes);
    }
    writer->Commit();
    if (round % 9 == 0) Upkeep(*writer, pool).CompactNow(Upkeep::Goal::kFewFiles);
    ASSERT_EQ(Scan(), InOrder(events)) << "round " << round;
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomOrderTest, testing::Range(0U, 6U));

}  // namespace
}  // namespace headwater
