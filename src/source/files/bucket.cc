#include <utility>

#include "source/files/place.h"

namespace headwater::files {
namespace {

class Objects final : public Place {
 public:
  Objects(Glob glob, std::shared_ptr<Bucket> bucket)
      : glob_(std::move(glob)), bucket_(std::move(bucket)) {}

  // New names mostly sort after the old ones.
  void List(bool thorough, const Visit& visit) override {
    bucket_->Browse(glob_.Prefix(), thorough ? "" : std::string(last_),
                    [&](const std::string& location, int64_t size, Timestamp modified) {
                      if (!glob_.Matches(location)) return;
                      visit(location, [&] { return FileFacts{size, modified}; });
                      last_ = location;
                    });
  }

  std::shared_ptr<arrow::io::RandomAccessFile> Open(const std::string& location) override {
    try {
      return bucket_->Open(location);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kInput) throw;
      return nullptr;
    }
  }

  bool shows_unfinished() const override { return false; }

 private:
  Glob glob_;
  std::shared_ptr<Bucket> bucket_;
  std::string last_;
};

}  // namespace

std::unique_ptr<Place> InBucket(Glob glob, std::shared_ptr<Bucket> bucket) {
  return std::make_unique<Objects>(std::move(glob), std::move(bucket));
}

}  // namespace headwater::files
