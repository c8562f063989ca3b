#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string_view>

#include "client/kafka/handle.h"

struct rd_kafka_queue_s;

namespace headwater::kafka {

// Reads the committed messages of given partitions, as a member of no group. One thread at a time
// uses it.
class Consumer {
 public:
  struct Message {
    int64_t offset = 0;
    int64_t millis = -1;
    std::optional<std::string_view> key;
    std::optional<std::string_view> value;
  };

  // What it is given lasts only for the call.
  class Sink {
   public:
    virtual ~Sink() = default;

    // What follows is of this partition.
    virtual void OnPartition(const Partition& partition) = 0;
    virtual void OnHeader(std::string_view name,
                          std::string_view value) = 0;  // Of the next message.
    virtual void OnMessage(const Message& message) = 0;

    // It has no message before `offset` but those given. Markers and gaps take up offsets too.
    virtual void OnEnd(int64_t offset) = 0;
  };

  // `settings` name a group.id, which librdkafka wants.
  Consumer(Settings settings, const std::map<Partition, int64_t>& offsets);

  // Hands over about `max_bytes`, or what has come within a moment. False if a partition no longer
  // has the offset that was next; the consumer is then of no more use.
  bool Poll(int64_t max_bytes, Sink& sink);

 private:
  Handle handle_;
  std::unique_ptr<rd_kafka_queue_s, void (*)(rd_kafka_queue_s*)> queue_;
  int64_t bytes_per_message_ = 1024 * 1024;
};

}  // namespace headwater::kafka
