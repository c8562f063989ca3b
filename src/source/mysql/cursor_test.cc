#include "source/mysql/cursor.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace headwater::mysql {
namespace {

const std::string kA = "3e11fa47-71ca-11e1-9e33-c80aa9429562";

TEST(CursorTest, FilesAreInTheOrderOfTheirNumbers) {
  const Cursor earlier = Cursor::Parse("my.bin.999999:5000000000");
  const Cursor later = Cursor::Parse("my.bin.1000000:4");
  EXPECT_LT(earlier.offset(), later.offset());
  EXPECT_EQ(later.Intersection(earlier).ToString(), "my.bin.999999:5000000000");
}

TEST(CursorTest, RefusesWhatIsNoPosition) {
  for (const char* text : {"binlog.000001", "binlog.x:4", "binlog.000001:-4", "yesterday"})
    EXPECT_THROW(Cursor::Parse(text), Error) << text;
}

// These texts are stored in snapshots.
TEST(CursorTest, AStoredBookmarkBeginsAgainBeforeItsLastTransaction) {
  for (const auto& [stored, start] :
       {std::pair{kA + ":1-9\n1700000000000001 " + kA + ":5", kA + ":1-4:6-9"},
        {"binlog.000002:900\n1700000000000001 2199023255752", "binlog.000002:200"},
        {"none", "none"}}) {
    const Bookmark bookmark = Bookmark::Of({0, stored});
    EXPECT_EQ(bookmark.StreamStart().ToString(), start);
    EXPECT_EQ(bookmark.ToPosition().bookmark(), stored);
  }
}

}  // namespace
}  // namespace headwater::mysql
