#include "store/cached_store.h"

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <gtest/gtest.h>

#include <fstream>

#include "base/arrow_status.h"
#include "base/temporary_folder.h"

namespace headwater {
namespace {

namespace fs = std::filesystem;

class CachedStoreTest : public testing::Test {
 protected:
  std::vector<fs::path> Copies() const {
    std::vector<fs::path> copies;
    for (const auto& entry : fs::recursive_directory_iterator(folder.path() / "cache")) {
      if (entry.is_regular_file()) copies.push_back(entry);
    }
    return copies;
  }

  std::string Read(const std::string& at) { return Ok(store->Open(at)->ReadAt(1, 99))->ToString(); }

  TemporaryFolder folder;
  std::string root = LocalLocation(folder.path() / "remote");
  std::string location = root + "/a.parquet";
  std::shared_ptr<ObjectStore> remote = OpenLocalStore();
  std::shared_ptr<ObjectStore> store =
      WithCache(remote, std::make_shared<FileCache>(folder.path() / "cache", 4000));
};

TEST_F(CachedStoreTest, ServesWhatItHasReadUntilAListingShowsThatItIsGone) {
  remote->Put(location, "abc");
  EXPECT_EQ(Read(location), "bc");
  remote->Delete(location);
  EXPECT_EQ(Read(location), "bc");
  store->List(root);
  EXPECT_THROW(Read(location), Error);
}

TEST_F(CachedStoreTest, ADamagedCopyIsFetchedAgain) {
  store->Put(location, "abc");
  std::fstream(Copies().at(0), std::ios::in | std::ios::out).write("xyz", 3);
  EXPECT_EQ(Read(location), "bc");
}

TEST_F(CachedStoreTest, StaysWithinItsSize) {
  for (int i = 0; i < 50; ++i)
    store->Put(root + "/" + std::to_string(i) + ".parquet", std::string(492, 'x'));
  EXPECT_LE(Copies().size(), 8);
  EXPECT_EQ(store->Get(root + "/0.parquet"), std::string(492, 'x'));
}

}  // namespace
}  // namespace headwater
