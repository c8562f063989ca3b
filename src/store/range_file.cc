#include "store/range_file.h"

#include <arrow/buffer.h>

#include <algorithm>
#include <utility>

#include "base/arrow_status.h"

namespace headwater {
namespace {

class RangeFile final : public arrow::io::RandomAccessFile {
 public:
  RangeFile(int64_t size, ReadRangeInto read) : size_(size), read_(std::move(read)) {}

  using RandomAccessFile::ReadAt;

  arrow::Result<int64_t> GetSize() override { return size_; }

  arrow::Result<int64_t> ReadAt(int64_t offset, int64_t length, void* out) override {
    length = Available(offset, length);
    if (length > 0) read_(offset, length, out);
    return length;
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> ReadAt(int64_t offset, int64_t length) override {
    std::shared_ptr<arrow::Buffer> bytes = Ok(arrow::AllocateBuffer(Available(offset, length)));
    Ok(ReadAt(offset, length, bytes->mutable_data()));
    return bytes;
  }

  arrow::Result<int64_t> Read(int64_t, void*) override { return NoCursor(); }
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t) override { return NoCursor(); }
  arrow::Result<int64_t> Tell() const override { return NoCursor(); }
  arrow::Status Seek(int64_t) override { return NoCursor(); }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  static arrow::Status NoCursor() { return arrow::Status::NotImplemented("a file's cursor"); }

  int64_t Available(int64_t offset, int64_t length) const {
    return std::max<int64_t>(std::min(length, size_ - offset), 0);
  }

  int64_t size_;
  ReadRangeInto read_;
};

}  // namespace

std::shared_ptr<arrow::io::RandomAccessFile> MakeRangeFile(int64_t size, ReadRangeInto read) {
  return std::make_shared<RangeFile>(size, std::move(read));
}

}  // namespace headwater
