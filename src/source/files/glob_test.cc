#include "source/files/glob.h"

#include <gtest/gtest.h>

namespace headwater::files {
namespace {

TEST(Glob, MatchesPartByPart) {
  const Glob glob("/in/2026-*/**/*.json");
  EXPECT_EQ(glob.root(), "/in/");
  EXPECT_EQ(glob.Prefix(), "/in/2026-");
  EXPECT_TRUE(glob.Matches("/in/2026-01/a.json"));
  EXPECT_TRUE(glob.Matches("/in/2026-01/x/y/a.json"));
  EXPECT_FALSE(glob.Matches("/in/2026-01.json"));
  EXPECT_FALSE(glob.Matches("/in/2026-01/_temporary/a.json"));
  EXPECT_FALSE(glob.Matches("/in/2026-01/.a.json"));
}

TEST(Glob, WithNoWildcardIsAFileOrAFolder) {
  const Glob glob(Glob::Escape("/a [1]/_b*"));
  EXPECT_EQ(glob.root(), "/a [1]/");
  EXPECT_TRUE(glob.Matches("/a [1]/_b*"));
  EXPECT_TRUE(glob.Matches("/a [1]/_b*/c/d"));
  EXPECT_FALSE(glob.Matches("/a [1]/_bc"));
}

}  // namespace
}  // namespace headwater::files
