#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "base/error.h"

struct rd_kafka_s;

namespace headwater::kafka {

// librdkafka's, by its names for them.
using Settings = std::map<std::string, std::string>;

// Throws a config error, which does not quote the value, if librdkafka does not take it.
void CheckSetting(const std::string& name, const std::string& value);

struct Partition {
  std::string topic;
  int number = 0;

  auto operator<=>(const Partition& other) const = default;
};

// A librdkafka client, which remembers what last went wrong. Thread-safe.
class Handle {
 public:
  // Throws a config error.
  explicit Handle(const Settings& settings);

  rd_kafka_s* get() const { return client_.get(); }

  // Serves its callbacks, and throws if a broker has refused our login or we its certificate.
  void CheckLogin();

  // For a request that has failed with librdkafka's `code`.
  Error Failure(const std::string& action, int code);

 private:
  std::string brokers_;
  std::mutex mutex_;
  std::string last_error_;
  bool is_refused_ = false;
  std::unique_ptr<rd_kafka_s, void (*)(rd_kafka_s*)> client_;
};

}  // namespace headwater::kafka
