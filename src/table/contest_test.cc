#include "table/contest.h"

#include <gtest/gtest.h>

#include "table/test_table.h"
#include "table/upkeep.h"

namespace headwater {
namespace {

using test::Change;
using test::Rows;

class RandomContestTest : public test::TableTest, public testing::WithParamInterface<unsigned> {};

// Each writer begins from the same snapshot. The result must be as if each had waited for the last.
TEST_P(RandomContestTest, WritersThatRaceAreAsIfOneAfterAnother) {
  std::mt19937 random(GetParam());
  options.intent = Intent::kPatch;
  options.format_version = GetParam() % 2 == 0 ? 2 : 3;
  Create(GetParam() % 3 == 0 ? std::vector<std::string>{"v"} : std::vector<std::string>{});
  TableWriter other(Load(), options, pool);
  Rows model;
  for (int round = 0; round < 30; ++round) {
    const std::array racers = {round % 2 == 0 ? &other : &*writer,
                               round % 2 == 0 ? &*writer : &other};
    for (TableWriter* racer : racers) {
      racer->Refresh();
      for (int stage = 0; stage < 2; ++stage) {
        std::vector<Change> changes(random() % 8);
        for (Change& change : changes) {
          change = {Op::kUpsert, static_cast<int64_t>(random() % 20),
                    static_cast<int64_t>(random() % 3)};
          if (random() % 2 == 0) change.body = std::to_string(random());
          const std::optional<std::string> body = change.body ? change.body : model[change.id].body;
          (model[change.id] = change).body = body;
          if (round % 3 == 0 && random() % 4 == 0) {
            change.op = Op::kDelete;
            model.erase(change.id);
          }
        }
        racer->Stage(test::MakeChanges(changes));
      }
    }
    racers[0]->Commit();
    if (random() % 3 == 0) Upkeep(*racers[0], pool).CompactNow(Upkeep::Goal::kFewFiles);
    racers[1]->Commit();
    ASSERT_EQ(Scan(), model) << "round " << round;
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomContestTest, testing::Range(0U, 6U));

}  // namespace
}  // namespace headwater
