#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "base/units.h"
#include "client/kafka/handle.h"

struct rd_kafka_queue_s;

namespace headwater::kafka {

struct Topic {
  std::string id;  // A topic that is made anew has another, from Kafka 2.8 on.
  int partitions = 0;

  bool operator==(const Topic& other) const = default;
};

// Asks a cluster about its topics. Each request fails after a few seconds. Thread-safe, but for the
// last two methods.
class Admin {
 public:
  static constexpr int64_t kLatest = -1;  // Before any transaction that is still open.
  static constexpr int64_t kEarliest = -2;

  Admin(const Settings& settings, std::stop_token stop);

  // It also renews what the client knows of partitions and their leaders.
  std::vector<std::string> ListTopics();

  // Those that exist.
  std::map<std::string, Topic> Describe(const std::set<std::string>& topics);

  // For each partition, the first offset at or after its time in milliseconds, or one of the above.
  // It is negative if no message is that late.
  std::map<Partition, int64_t> FindOffsets(const std::map<Partition, int64_t>& times);

  // Sends offsets for a group that has no members, and does not wait.
  void StartCommit(const std::string& group, const std::map<Partition, int64_t>& offsets);

  // Says whether that has ended within `wait`, and throws if it has failed.
  bool AwaitCommit(Duration wait);

 private:
  Handle handle_;
  std::stop_token stop_;
  std::unique_ptr<rd_kafka_queue_s, void (*)(rd_kafka_queue_s*)> commits_;
};

}  // namespace headwater::kafka
