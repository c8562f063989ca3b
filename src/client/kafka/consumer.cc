#include "client/kafka/consumer.h"

#include <librdkafka/rdkafka.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <vector>

#include "base/units.h"
#include "client/kafka/partition_list.h"

namespace headwater::kafka {
namespace {

constexpr int kWaitMillis = 25;
constexpr int64_t kBytesBesideMessage = 64;
constexpr int64_t kMaxBatch = 1024;

Settings ForReading(Settings settings) {
  settings.merge(Settings{{"enable.auto.commit", "false"},
                          {"enable.auto.offset.store", "false"},
                          {"enable.partition.eof", "true"},
                          {"auto.offset.reset", "error"},
                          {"check.crcs", "true"},
                          {"queued.max.messages.kbytes", "16384"},
                          // By default it rests for a second whenever that queue is full.
                          {"fetch.queue.backoff.ms", "5"},
                          {"fetch.wait.max.ms", "100"}});
  return settings;
}

std::optional<std::string_view> ViewOf(const void* data, size_t size) {
  if (data == nullptr) return std::nullopt;
  return std::string_view(static_cast<const char*>(data), size);
}

void Hand(const rd_kafka_message_t& message, Consumer::Sink& sink) {
  if (rd_kafka_headers_t* headers = nullptr; rd_kafka_message_headers(&message, &headers) == 0) {
    const char* name = nullptr;
    const void* value = nullptr;
    for (size_t at = 0, size = 0; rd_kafka_header_get_all(headers, at, &name, &value, &size) == 0;
         ++at)
      sink.OnHeader(name, ViewOf(value, size).value_or(""));
  }
  sink.OnMessage({message.offset, rd_kafka_message_timestamp(&message, nullptr),
                  ViewOf(message.key, message.key_len), ViewOf(message.payload, message.len)});
}

class Batch {
 public:
  Batch(rd_kafka_queue_t* queue, int64_t most) : messages_(most) {
    messages_.resize(std::max<int64_t>(
        rd_kafka_consume_batch_queue(queue, kWaitMillis, messages_.data(), messages_.size()), 0));
  }
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  ~Batch() { std::ranges::for_each(messages_, rd_kafka_message_destroy); }

  std::span<rd_kafka_message_t* const> messages() const { return messages_; }

 private:
  std::vector<rd_kafka_message_t*> messages_;
};

// librdkafka goes on after these by itself. After others it may have passed over messages.
bool Passes(rd_kafka_resp_err_t error) {
  return std::ranges::contains(
      std::array{RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART, RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION,
                 RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC, RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_ID,
                 RD_KAFKA_RESP_ERR__TRANSPORT, RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED},
      error);
}

}  // namespace

Consumer::Consumer(Settings settings, const std::map<Partition, int64_t>& offsets)
    : handle_(ForReading(std::move(settings))),
      queue_(rd_kafka_queue_get_consumer(handle_.get()), rd_kafka_queue_destroy) {
  if (const int code = rd_kafka_assign(handle_.get(), ToList(offsets).get()))
    throw handle_.Failure("begin to read", code);
}

bool Consumer::Poll(int64_t max_bytes, Sink& sink) {
  handle_.CheckLogin();
  const Timestamp deadline = Now() + std::chrono::milliseconds(kWaitMillis);
  std::pair<const rd_kafka_topic_t*, int> partition{};
  for (int64_t bytes = 0; bytes < max_bytes && Now() < deadline;) {
    const Batch batch(queue_.get(),
                      std::clamp<int64_t>(max_bytes / bytes_per_message_, 1, kMaxBatch));
    const int64_t bytes_before = bytes;
    for (const rd_kafka_message_t* message : batch.messages()) {
      const rd_kafka_resp_err_t error = message->err;
      if (error == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET ||
          error == RD_KAFKA_RESP_ERR__LOG_TRUNCATION)
        return false;
      if (error != 0 && error != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        if (!Passes(error)) throw handle_.Failure("read", error);
        spdlog::debug("kafka: {}", rd_kafka_message_errstr(message));
        continue;
      }
      if (const decltype(partition) own(message->rkt, message->partition);
          std::exchange(partition, own) != own)
        sink.OnPartition({rd_kafka_topic_name(message->rkt), message->partition});
      error != 0 ? sink.OnEnd(message->offset) : Hand(*message, sink);
      bytes += kBytesBesideMessage + message->len + message->key_len;
    }
    if (bytes > bytes_before)
      bytes_per_message_ = 1 + (bytes - bytes_before) / std::ssize(batch.messages());
  }
  return true;
}

}  // namespace headwater::kafka
