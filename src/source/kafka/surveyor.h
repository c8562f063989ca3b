#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "client/kafka/admin.h"
#include "source/kafka/topic_patterns.h"

namespace headwater::kafka {

// The wanted topics at one moment.
struct Survey {
  Timestamp time;  // Every message that was committed by then lies before `ends`.
  std::map<std::string, Topic> topics;
  std::map<Partition, int64_t> ends;
};

// Looks at the cluster for all of a source's readers. Thread-safe.
class Surveyor {
 public:
  // `admin` must outlive it.
  Surveyor(Admin& admin, TopicPatterns wanted) : admin_(admin), wanted_(std::move(wanted)) {}

  // Throws if the cluster does not answer.
  std::shared_ptr<const Survey> LookNow();

  // One of the last second or so. If the cluster does not answer, an older one: see `trouble`.
  std::shared_ptr<const Survey> Look();

  std::optional<Error> trouble() const;

 private:
  Survey Take();

  Admin& admin_;
  const TopicPatterns wanted_;

  std::recursive_mutex looking_;
  std::shared_ptr<const Survey> last_;
  Timestamp due_at_;
  bool knows_leaders_ = false;

  mutable std::mutex mutex_;
  std::optional<Error> trouble_;
};

}  // namespace headwater::kafka
