#include "source/kafka/surveyor.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

namespace headwater::kafka {
namespace {

constexpr Duration kInterval = std::chrono::seconds(1);

}  // namespace

Survey Surveyor::Take() {
  Survey survey{.time = Now()};
  std::set<std::string> names = wanted_.names();
  if (wanted_.varies()) {
    for (std::string& name : admin_.ListTopics()) {
      if (wanted_.Matches(name)) names.insert(std::move(name));
    }
  }
  const bool knew_leaders = std::exchange(knows_leaders_, false);
  survey.topics = admin_.Describe(names);
  if (last_ && (!knew_leaders || last_->topics != survey.topics)) admin_.ListTopics();
  for (const auto& [name, topic] : survey.topics) {
    for (int number = 0; number < topic.partitions; ++number)
      survey.ends[{name, number}] = Admin::kLatest;
  }
  survey.ends = admin_.FindOffsets(survey.ends);
  knows_leaders_ = true;
  return survey;
}

std::shared_ptr<const Survey> Surveyor::LookNow() {
  const std::scoped_lock looking(looking_);
  last_ = std::make_shared<const Survey>(Take());
  due_at_ = Now() + std::max(kInterval, 4 * (Now() - last_->time));
  const std::scoped_lock lock(mutex_);
  trouble_.reset();
  return last_;
}

std::shared_ptr<const Survey> Surveyor::Look() {
  const std::scoped_lock looking(looking_);
  const Timestamp began = Now();
  try {
    if (began >= due_at_) LookNow();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kTransient) throw;
    // The partitions that can be reached are read meanwhile.
    due_at_ = Now() + std::max(kInterval, Now() - began);
    const std::scoped_lock lock(mutex_);
    if (!std::exchange(trouble_, error)) spdlog::warn("{}", error.Describe());
  }
  return last_;
}

std::optional<Error> Surveyor::trouble() const {
  const std::scoped_lock lock(mutex_);
  return trouble_;
}

}  // namespace headwater::kafka
