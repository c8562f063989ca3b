#include "source/files/open_file.h"

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

#include <algorithm>
#include <format>
#include <utility>

#include "base/arrow_status.h"
#include "model/file_cursor.h"

namespace headwater::files {
namespace {

// Reads its first bytes only once, since on S3 each read is a request.
class Stream final : public arrow::io::InputStream {
 public:
  Stream(std::shared_ptr<arrow::io::RandomAccessFile> file, int64_t size)
      : file_(std::move(file)),
        size_(size),
        head_(Ok(file_->ReadAt(0, std::min(size, 64 * kKiB)))) {}

  std::string_view head() const { return std::string_view(*head_); }

  arrow::Result<int64_t> Read(int64_t most, void* out) override {
    const int64_t count =
        at_ < head_->size() ? static_cast<int64_t>(head().copy(static_cast<char*>(out), most, at_))
        : at_ < size_       ? Ok(file_->ReadAt(at_, std::min(most, size_ - at_), out))
                            : 0;
    at_ += count;
    return count;
  }

  // A decompressor asks for little at a time, and takes what it is given.
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t) override {
    if (at_ == size_) return std::make_shared<arrow::Buffer>("");
    auto piece = at_ == 0 ? head_ : Ok(file_->ReadAt(at_, std::min(4 * kMiB, size_ - at_)));
    at_ += piece->size();
    return piece;
  }

  bool supports_zero_copy() const override { return true; }
  arrow::Result<int64_t> Tell() const override { return at_; }
  arrow::Status Close() override { return {}; }
  bool closed() const override { return false; }

 private:
  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  int64_t size_;
  std::shared_ptr<arrow::Buffer> head_;
  int64_t at_ = 0;
};

}  // namespace

Error ChangedFile(const std::string& how) {
  return {
      ErrorKind::kInput,
      std::format("the file has changed since it was taken ({}), and the change is not read", how),
      "Put new records in a new file. Write a file under another name, and rename it once it is "
      "whole."};
}

OpenFile::OpenFile(std::string location, const std::shared_ptr<arrow::io::RandomAccessFile>& file,
                   const FormatOptions& format, Cursor resumed)
    : location_(std::move(location)), bytes_(Ok(file->GetSize())), resumed_(std::move(resumed)) {
  if (format.format == MessageFormat::kParquet) {
    next_ = SplitParquet(file);
    hash_ = bytes_;
  } else {
    const auto stream = std::make_shared<Stream>(file, bytes_);
    next_ = SplitStream(stream, stream->head(), format);
  }
}

Portion OpenFile::Next(int64_t max_bytes) {
  Portion portion{.origin = location_, .reached = resumed_};
  try {
    portion.store = next_(max_bytes);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInput) throw;
    portion.fault = error;
  }
  bool has_changed = !portion.store && !portion.fault && records_ < resumed_.next;
  if (portion.store) {
    portion.messages = portion.store->list;
    for (const Message& message : portion.store->list) {
      hash_ += ShareOfIdentity(*portion.store, message);
      if (++records_ > resumed_.next) continue;
      portion.messages = portion.messages.subspan(1);
      has_changed |= records_ == resumed_.next && resumed_.identity != std::to_string(hash_);
    }
  }
  if (has_changed) {
    return {
        .origin = location_,
        .taken_bytes = bytes_,
        .fault = ChangedFile(std::format("in its first {} records", FormatCount(resumed_.next)))};
  }
  if (records_ > resumed_.next) portion.reached = {records_, std::to_string(hash_)};
  if (!portion.store && !portion.fault) portion.taken_bytes = bytes_;
  return portion;
}

}  // namespace headwater::files
