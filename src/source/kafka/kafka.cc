#include "source/kafka/kafka.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cstdlib>
#include <format>
#include <list>
#include <utility>

#include "source/kafka/reader.h"

namespace headwater::kafka {
namespace {

// Tables that are farther apart in a partition get consumers of their own, so that one with a
// backlog holds up no other.
constexpr int64_t kNearOffsets = 100'000;

constexpr Duration kWaitForLastCommit = std::chrono::seconds(3);

bool AreNear(const Subscriber& a, const Subscriber& b) {
  return std::ranges::all_of(a.offsets(), [&](const auto& own) {
    return !b.offsets().contains(own.first) ||
           std::abs(b.offsets().at(own.first) - own.second) <= kNearOffsets;
  });
}

class KafkaSource final : public MessageSource {
 public:
  KafkaSource(SourceOptions options, const std::stop_token& stop)
      : options_(std::move(options)), admin_(options_.settings, stop) {}

  std::vector<std::unique_ptr<MessageReader>> Open(std::vector<Subscription> subscriptions,
                                                   bool once) override {
    std::vector<std::string> patterns;
    for (const Subscription& each : subscriptions)
      std::ranges::copy(each.patterns, std::back_inserter(patterns));
    Surveyor& surveyor = AddSurveyor(patterns);
    const std::shared_ptr<const Survey> survey = surveyor.LookNow();
    const std::map<Partition, int64_t> earliest = FindEarliest(admin_, *survey);

    std::vector<std::vector<Subscriber>> groups;
    for (size_t table = 0; table < subscriptions.size(); ++table) {
      Subscriber subscriber(table, std::move(subscriptions[table]), once);
      subscriber.Place(*survey, earliest, admin_);
      const auto near = std::ranges::find_if(groups, [&](const std::vector<Subscriber>& group) {
        return std::ranges::all_of(
            group, [&](const Subscriber& other) { return AreNear(subscriber, other); });
      });
      (near != groups.end() ? *near : groups.emplace_back()).push_back(std::move(subscriber));
    }
    Settings settings = options_.settings;
    settings["group.id"] = options_.group;
    std::vector<std::unique_ptr<MessageReader>> readers;
    readers.reserve(groups.size());
    for (std::vector<Subscriber>& group : groups)
      readers.push_back(OpenReader(settings, admin_, surveyor, survey, std::move(group), once));
    return readers;
  }

  void Acknowledge(const std::map<std::string, Cursor>& cursors, bool last) override {
    std::map<Partition, int64_t> offsets;
    for (const auto& [name, cursor] : cursors) {
      if (const std::optional<Partition> partition = PartitionOf(name))
        offsets[*partition] = cursor.next;
    }
    const Duration wait = last && !trouble() ? kWaitForLastCommit : Duration();
    if (!HasCommitted(wait) || offsets.empty() || offsets == sent_) return;
    admin_.StartCommit(options_.group, sent_ = std::move(offsets));
    is_committing_ = true;
    HasCommitted(wait);
  }

  std::optional<Error> trouble() const override {
    const std::scoped_lock lock(mutex_);
    for (const Surveyor& surveyor : surveyors_) {
      if (std::optional<Error> trouble = surveyor.trouble()) return trouble;
    }
    return std::nullopt;
  }

  Finding Diagnose(const Subscription& subscription) override {
    const std::shared_ptr<const Survey> survey = AddSurveyor(subscription.patterns).LookNow();
    Subscriber subscriber(0, subscription, /*once=*/true);
    subscriber.Place(*survey, FindEarliest(admin_, *survey), admin_);
    if (const std::optional<Error> failure = subscriber.Take({}, *survey).value().failure)
      return {Finding::Level::kProblem, failure->what(), failure->remedy()};
    int64_t behind = 0;
    for (const auto& [partition, offset] : subscriber.offsets())
      behind += survey->ends.at(partition) - offset;
    return {.message =
                std::format("topics: {}; partitions: {}; offsets to be read: {}",
                            survey->topics.size(), survey->ends.size(), FormatCount(behind))};
  }

 private:
  Surveyor& AddSurveyor(std::span<const std::string> patterns) {
    const std::scoped_lock lock(mutex_);
    return surveyors_.emplace_back(admin_, TopicPatterns(patterns));
  }

  // Whether none is under way. One that has failed is sent again.
  bool HasCommitted(Duration wait) {
    try {
      if (is_committing_) is_committing_ = !admin_.AwaitCommit(wait);
    } catch (const Error& error) {
      if (!std::exchange(has_warned_, true))
        spdlog::warn("the group {} may not show the lag, which harms no table: {}", options_.group,
                     error.what());
      is_committing_ = false;
      sent_.clear();
    }
    return !is_committing_;
  }

  const SourceOptions options_;
  Admin admin_;
  mutable std::mutex mutex_;
  std::list<Surveyor> surveyors_;

  // For the one thread that acknowledges.
  std::map<Partition, int64_t> sent_;
  bool is_committing_ = false;
  bool has_warned_ = false;
};

}  // namespace

std::unique_ptr<MessageSource> OpenSource(SourceOptions options, const std::stop_token& stop) {
  options.settings.emplace("client.id", "headwater");
  return std::make_unique<KafkaSource>(std::move(options), stop);
}

}  // namespace headwater::kafka
