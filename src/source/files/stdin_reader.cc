#include "source/files/stdin_reader.h"

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "codec/record_file.h"

namespace headwater::files {
namespace {

constexpr int kWaitMillis = 50;
constexpr size_t kHeadBytes = 4;

// A read gives what has come, and waits only if nothing has.
class Stdin final : public arrow::io::InputStream {
 public:
  explicit Stdin(std::stop_token stop) : stop_(std::move(stop)) {}

  bool IsReady(int millis) const {
    pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
    return !head_.empty() || poll(&input, 1, millis) > 0;
  }

  std::string_view Head() {
    std::string head(kHeadBytes, '\0');
    head.resize(*Read(kHeadBytes, head.data()));
    return head_ = std::move(head);
  }

  arrow::Result<int64_t> Read(int64_t most, void* out) override {
    while (!IsReady(kWaitMillis)) {
      if (stop_.stop_requested()) throw Error(ErrorKind::kCancelled, "stopped while reading stdin");
    }
    char* const bytes = static_cast<char*>(out);
    auto count = static_cast<int64_t>(head_.copy(bytes, most));
    head_.erase(0, count);
    for (int64_t more = 1; more > 0 && count < most && IsReady(0); count += more) {
      more = read(STDIN_FILENO, bytes + count, most - count);
      if (more < 0) throw Error::FromErrno("cannot read stdin", errno);
    }
    return count;
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t most) override {
    std::string bytes(most, '\0');
    bytes.resize(*Read(most, bytes.data()));
    return arrow::Buffer::FromString(std::move(bytes));
  }

  arrow::Result<int64_t> Tell() const override {
    return arrow::Status::NotImplemented("stdin has no position");
  }
  arrow::Status Close() override { return {}; }
  bool closed() const override { return false; }

 private:
  std::stop_token stop_;
  std::string head_;
};

class StdinReader final : public MessageReader {
 public:
  StdinReader(size_t table, FormatOptions format, std::stop_token stop)
      : table_(table),
        format_(std::move(format)),
        input_(std::make_shared<Stdin>(std::move(stop))) {}

  std::vector<size_t> tables() const override { return {table_}; }

  std::vector<Parcel> Next(int64_t max_bytes) override {
    std::vector<Parcel> parcels;
    Parcel& parcel = parcels.emplace_back(Parcel{.table = table_});
    if (!input_->IsReady(kWaitMillis)) {
      parcel.drained_at = Now();
      return parcels;
    }
    try {
      if (!next_) next_ = SplitStream(input_, input_->Head(), format_);
      const std::shared_ptr<const Messages> messages = next_(max_bytes);
      parcel.ended = !messages;
      if (messages)
        parcel.portions.push_back({.origin = name_,
                                   .store = messages,
                                   .messages = messages->list,
                                   .can_be_resumed = false});
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kInput) throw;
      parcel.failure = error.About("stdin");
    }
    return parcels;
  }

 private:
  size_t table_;
  FormatOptions format_;
  std::string name_ = "stdin at " + FormatTimestamp(Now());  // Keeps each run's rejects apart.
  std::shared_ptr<Stdin> input_;
  NextMessages next_;
};

}  // namespace

std::unique_ptr<MessageReader> ReadStdin(size_t table, FormatOptions format, std::stop_token stop) {
  return std::make_unique<StdinReader>(table, std::move(format), std::move(stop));
}

}  // namespace headwater::files
