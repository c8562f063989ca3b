#include "store/object_store.h"

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <format>
#include <set>
#include <thread>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/temporary_folder.h"
#include "store/s3_store.h"

namespace headwater {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Property;
using testing::Throws;

auto FailsWith(ErrorKind kind, const std::string& text) {
  return Throws<Error>(
      AllOf(Property(&Error::kind, kind), Property(&Error::what, HasSubstr(text))));
}

struct Local {
  TemporaryFolder folder;
  std::shared_ptr<ObjectStore> store = OpenLocalStore();
  std::string root = LocalLocation(folder.path() / "my läke %20");
};

// What every store must do. The scenario tests run it again with HEADWATER_TEST_BUCKET set.
class ObjectStoreTest : public testing::Test {
 protected:
  ObjectStoreTest() {
    if (const char* bucket = std::getenv("HEADWATER_TEST_BUCKET")) {
      backend_.store = OpenS3Store({});
      backend_.root = std::format("s3://{}/{}/my läke %20", bucket, RandomUuid());
    }
  }

  ObjectStore& store() const { return *backend_.store; }
  std::string At(const std::string& name) const { return backend_.root + "/" + name; }

 private:
  Local backend_;
};

TEST_F(ObjectStoreTest, KeepsALargeObjectWhole) {
  std::string bytes;
  for (int i = 0; bytes.size() < 18'000'000; ++i) bytes += std::to_string(i);
  store().Put(At("large"), bytes);
  EXPECT_TRUE(store().Get(At("large")) == bytes);
}

TEST_F(ObjectStoreTest, GetsWhatWasPut) {
  const std::string bytes("a\0\xff", 3);
  EXPECT_EQ(store().Get(At("a/b/c")), std::nullopt);
  store().Put(At("a/b/c"), bytes);
  store().Put(At("empty"), "");
  EXPECT_EQ(store().Get(At("a/b/c")), bytes);
  EXPECT_EQ(store().Get(At("empty")), "");
}

TEST_F(ObjectStoreTest, OpensAnObjectThatMustExist) {
  store().Put(At("digits"), "0123456789");
  const auto file = store().Open(At("digits"));
  EXPECT_EQ(Ok(file->GetSize()), 10);
  EXPECT_EQ(Ok(file->ReadAt(3, 4))->ToString(), "3456");
  EXPECT_THAT([&] { store().Open(At("lost")); }, FailsWith(ErrorKind::kInput, "lost"));
}

TEST_F(ObjectStoreTest, OneOfManyCreatorsWins) {
  for (int round = 0; round < 10; ++round) {
    const std::string location = At(std::to_string(round) + "/v1");
    std::atomic<int> winners = 0;
    std::atomic<int> winner = -1;
    std::vector<std::jthread> creators(4);
    for (int id = 0; id < std::ssize(creators); ++id) {
      creators[id] = std::jthread([&, id] {
        if (!store().CreateIfAbsent(location, std::to_string(id))) return;
        ++winners;
        winner = id;
      });
    }
    creators.clear();
    EXPECT_EQ(winners, 1);
    EXPECT_EQ(store().Get(location), std::to_string(winner));
  }
}

TEST_F(ObjectStoreTest, ReadersNeverSeeHalfAReplacement) {
  const std::set<std::string> versions = {std::string(100'000, 'a'), std::string(50'000, 'b')};
  store().Replace(At("f/hint"), *versions.begin());
  std::atomic<bool> done = false;
  const std::jthread writer([&] {
    for (int round = 0; round < 10; ++round) {
      for (const std::string& bytes : versions) store().Replace(At("f/hint"), bytes);
    }
    done = true;
  });
  while (!done) {
    ASSERT_TRUE(versions.contains(store().Get(At("f/hint")).value_or("")));
    ASSERT_THAT(store().List(At("f")), ElementsAre("hint"));
  }
  EXPECT_EQ(store().Get(At("f/hint")), *versions.rbegin());
}

TEST_F(ObjectStoreTest, ListsTheObjectsBelowAFolder) {
  EXPECT_THAT(store().List(At("f")), IsEmpty());
  for (const char* name : {"f/b", "f/a", "f/deeper/c", "f2/d"}) store().Put(At(name), "");
  EXPECT_THAT(store().List(At("f")), ElementsAre("a", "b", "deeper/c"));
}

TEST_F(ObjectStoreTest, DeletingTwiceSucceedsAndFreesTheName) {
  store().Put(At("a"), "old");
  store().Delete(At("a"));
  store().Delete(At("a"));
  EXPECT_TRUE(store().CreateIfAbsent(At("a"), "new"));
}

TEST(LocalStoreTest, LeavesNoTemporaryFile) {
  const Local local;
  local.store->Put(local.root + "/folder/a", "");
  EXPECT_TRUE(local.store->CreateIfAbsent(local.root + "/b", "1"));
  EXPECT_FALSE(local.store->CreateIfAbsent(local.root + "/b", "2"));
  EXPECT_THAT([&] { local.store->Replace(local.root + "/folder", ""); },
              FailsWith(ErrorKind::kTransient, "/folder"));
  EXPECT_EQ(std::ranges::distance(fs::directory_iterator(local.folder.path() / "my läke %20")), 2);
}

TEST(LocalStoreTest, MakesARemovedFolderAgain) {
  const Local local;
  local.store->Put(local.root + "/a", "1");
  fs::remove_all(local.folder.path());
  local.store->Put(local.root + "/b", "2");
  EXPECT_THAT(local.store->List(local.root), ElementsAre("b"));
}

TEST(LocalStoreTest, NamesWhatItCannotReach) {
  const Local local;
  local.store->Put(local.root + "/file", "");
  EXPECT_THAT([&] { local.store->Put(local.root + "/file/a", ""); },
              FailsWith(ErrorKind::kTransient, "/file"));
  EXPECT_THAT([&] { local.store->Get("s3://bucket/a"); },
              FailsWith(ErrorKind::kInput, "s3://bucket/a"));
}

TEST(LocalStoreTest, ReadsHadoopsFormOfALocation) {
  const Local local;
  local.store->Put(local.root + "/a", "1");
  EXPECT_EQ(local.store->Get("file:" + local.root.substr(7) + "/a"), "1");
}

TEST(LocalLocationTest, IsTheSameByEveryWayToAFolder) {
  const TemporaryFolder folder;
  fs::create_directory(folder.path() / "real");
  fs::create_directory_symlink("real", folder.path() / "link");
  const std::string location = "file://" + fs::canonical(folder.path()).string() + "/real/lake";
  EXPECT_EQ(LocalLocation(folder.path() / "link/lake/"), location);
  EXPECT_EQ(LocalLocation(folder.path() / "real/./x/../lake"), location);
  EXPECT_EQ(LocalLocation("."), "file://" + fs::current_path().string());
}

TEST(PathSegmentTest, EscapesAllButLettersAndDigits) {
  EXPECT_EQ(PathSegment("Größe_表-2"), "Größe_表-2");
  EXPECT_EQ(PathSegment(".."), "~2E~2E");
  EXPECT_EQ(PathSegment("a/b %#?\"'~"), "a~2Fb~20~25~23~3F~22~27~7E");
  EXPECT_EQ(PathSegment("a\u00a0\xc3"), "a~C2~A0~C3");
  EXPECT_EQ(PathSegment(""), "~");
}

TEST(PathSegmentTest, KeepsNamesApart) {
  const std::string alphabet = "~2E.\xc3\xa4";
  std::vector<std::string> names = {""};
  for (size_t at = 0; names[at].size() < 4; ++at) {
    for (const char c : alphabet) names.push_back(names[at] + c);
  }
  std::set<std::string> segments;
  for (const std::string& name : names) segments.insert(PathSegment(name));
  EXPECT_EQ(segments.size(), names.size());
}

}  // namespace
}  // namespace headwater
