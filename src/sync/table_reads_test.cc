#include "sync/table_reads.h"

#include <gtest/gtest.h>

#include "model/test_changes.h"

namespace headwater {
namespace {

class SeesAll : public ReadView {
 public:
  bool Sees(const TransactionMark&) const override { return true; }
};

class TableReadsTest : public testing::Test {
 protected:
  Read Start() { return reads.Start(plan, 64 * kMiB, view).value(); }

  void Finish(Read read) {
    read.chunk = Chunk{test::MakeChanges({{Op::kDelete, 1}}), view};
    reads.Finish(std::move(read));
  }

  std::shared_ptr<const ReadView> view = std::make_shared<SeesAll>();
  CopyPlan plan;
  TableReads reads;
};

TEST_F(TableReadsTest, APlanThatWaitsNeedsNoTransactionRemembered) {
  EXPECT_EQ(Start().kind, Read::Kind::kPlan);
  EXPECT_EQ(reads.floor(), nullptr);
}

TEST_F(TableReadsTest, AVoidReadIsNeverApplied) {
  plan.Start({{"part", 0, 10}});
  Read read = Start();
  EXPECT_EQ(reads.floor(), view.get());
  reads.VoidAll();
  EXPECT_EQ(reads.floor(), nullptr);
  Finish(std::move(read));
  EXPECT_FALSE(reads.TakeReady(LogPosition{1}));
  EXPECT_EQ(reads.outstanding(), 0);
}

TEST_F(TableReadsTest, KeysThatDidNotFitAreReadNext) {
  plan.Start({});
  reads.Reread({"a", "b", "c"});
  Read read = Start();
  read.keys.resize(1);
  Finish(std::move(read));
  EXPECT_EQ(reads.TakeReady(LogPosition{1})->keys, std::vector<std::string>{"a"});
  EXPECT_EQ(Start().keys, (std::vector<std::string>{"b", "c"}));
}

}  // namespace
}  // namespace headwater
