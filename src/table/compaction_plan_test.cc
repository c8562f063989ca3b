#include "table/compaction_plan.h"

#include <gtest/gtest.h>

namespace headwater {
namespace {

using namespace std::chrono_literals;
using Groups = std::vector<FileGroup>;

constexpr int64_t kFull = 1'000'000;

std::vector<FileFacts> SmallFiles(FileNumber count, Duration age) {
  std::vector<FileFacts> files;
  files.reserve(count);
  for (FileNumber file = 0; file < count; ++file) files.push_back({file, {}, 100, 0, age});
  return files;
}

Groups Plan(const std::vector<FileFacts>& files) { return PlanUpkeep(files, kFull, 24h, 48h); }

TEST(CompactionPlan, SmallFilesMergeByCountAndSoonerOnceQuiet) {
  EXPECT_EQ(Plan(SmallFiles(7, 1s)), Groups{});
  EXPECT_EQ(Plan(SmallFiles(8, 1s)), (Groups{{0, 1, 2, 3, 4, 5, 6, 7}}));
  EXPECT_EQ(Plan(SmallFiles(4, 1h)), (Groups{{0, 1, 2, 3}}));
}

TEST(CompactionPlan, AFullFileGoesByDeletedShareOrByTime) {
  EXPECT_EQ(Plan({{0, {}, 860'000, 140'000, 1h}}), Groups{});
  EXPECT_EQ(Plan({{0, {}, 850'000, 150'000, 1h}}), Groups{{0}});
  EXPECT_EQ(Plan({{0, {}, 999'999, 1, 25h}}), Groups{{0}});
  EXPECT_EQ(Plan({{0, {}, kFull, 0, 25h}}), Groups{});
}

TEST(CompactionPlan, AFileThatLosesRowsFastWaitsForOneThatLostThemSlowly) {
  std::vector<FileFacts> files = {
      {0, {}, kFull, 0, 1h}, {1, {}, 800'000, 200'000, 1h}, {2, {}, 700'000, 300'000, 1min}};
  EXPECT_EQ(Plan(files), Groups{{1}});
  EXPECT_EQ(PlanUpkeep(files, kFull, 24h, /*writing_for=*/1min), Groups{{2}});
  files[2].age = 1h;
  EXPECT_EQ(Plan(files), Groups{{2}});
  files.push_back({3, {}, kFull, 0, 1h});
  EXPECT_EQ(Plan(files), Groups{});
}

TEST(CompactionPlan, PartitionsNeverMix) {
  std::vector<FileFacts> files = SmallFiles(4, 1s);
  for (FileFacts& file : files) file.partition = {std::to_string(file.number % 2)};
  EXPECT_EQ(PlanThorough(files, kFull), (Groups{{0, 2}, {1, 3}}));
}

TEST(CompactionPlan, AppendsKeepFewSmallFilesAndAreRewrittenFewTimes) {
  std::vector<FileFacts> files;
  FileNumber next = 0;
  int64_t rewritten = 0;
  for (int commit = 0; commit < 10'000; ++commit) {
    files.push_back({next++, {}, 1000});
    for (const FileGroup& group : Plan(files)) {
      FileFacts merged{next++};
      for (const FileNumber number : group) {
        const auto file = std::ranges::find(files, number, &FileFacts::number);
        merged.live_bytes += file->live_bytes;
        files.erase(file);
      }
      rewritten += merged.live_bytes;
      files.push_back(merged);
    }
    ASSERT_LT(files.size(), 40);
  }
  EXPECT_LT(rewritten, 5 * 10'000 * 1000);
}

}  // namespace
}  // namespace headwater
