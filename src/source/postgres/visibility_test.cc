#include "source/postgres/visibility.h"

#include <gtest/gtest.h>

namespace headwater::postgres {
namespace {

TEST(Snapshot, SeesWhatEndedBeforeIt) {
  const auto view = ParseSnapshot("10:20:10,15");
  for (const uint64_t id : {9, 11, 19}) EXPECT_TRUE(view->Sees({TransactionId{id}})) << id;
  for (const uint64_t id : {10, 15, 20, 21}) EXPECT_FALSE(view->Sees({TransactionId{id}})) << id;
  EXPECT_TRUE(ParseSnapshot("20:20:")->Sees({TransactionId{19}}));
}

TEST(Snapshot, ComparesAcrossWraparound) {
  const auto view = ParseSnapshot("4294967290:4294967306:4294967290,4294967301");
  EXPECT_TRUE(view->Sees({TransactionId{4294967295}}));
  EXPECT_TRUE(view->Sees({TransactionId{9}}));
  EXPECT_FALSE(view->Sees({TransactionId{4294967290}}));
  EXPECT_FALSE(view->Sees({TransactionId{5}}));
  EXPECT_FALSE(view->Sees({TransactionId{10}}));
}

}  // namespace
}  // namespace headwater::postgres
