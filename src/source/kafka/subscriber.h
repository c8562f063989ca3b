#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "model/message_source.h"
#include "source/kafka/surveyor.h"

namespace headwater::kafka {

// Nothing for the name of any other cursor.
std::optional<Partition> PartitionOf(const std::string& cursor);

// What one poll brought of a partition.
struct Fetched {
  std::shared_ptr<Messages> messages;
  int64_t next = 0;
};

// Where one table stands in its topics. It has no connection of its own.
class Subscriber {
 public:
  Subscriber(size_t table, Subscription subscription, bool once);

  size_t table() const { return parcel_.table; }
  bool is_active() const { return is_active_; }

  // The next offset of each partition that it reads.
  const std::map<Partition, int64_t>& offsets() const { return offsets_; }

  // Places it in the survey's partitions. If it cannot go on there, its next parcel has a failure.
  void Place(const Survey& survey, const std::map<Partition, int64_t>& earliest, Admin& admin);

  // Nothing if there is nothing to tell.
  std::optional<Parcel> Take(const std::map<Partition, Fetched>& fetched, const Survey& survey);

 private:
  int64_t StartOf(const Partition& partition, const Survey& survey, int64_t earliest,
                  const std::map<Partition, int64_t>& at_time);
  void Refuse(const std::string& gap);
  Portion& AddPortion(const Partition& partition);
  void CheckTopicsExist(const Survey& survey);

  Subscription subscription_;
  TopicPatterns patterns_;
  bool once_;
  bool is_active_ = true;
  bool lacks_topic_ = false;
  bool has_spoken_ = false;  // A table must learn that it has begun, even with no partition yet.
  std::map<Partition, Cursor> cursors_;  // Also of partitions that are gone.
  std::map<Partition, int64_t> offsets_;
  std::map<Partition, Timestamp> drained_at_;
  std::optional<std::map<Partition, int64_t>> goal_;
  Parcel parcel_;
};

}  // namespace headwater::kafka
