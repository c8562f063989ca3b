#include "source/kafka/subscriber.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <charconv>
#include <format>
#include <ranges>
#include <utility>

namespace headwater::kafka {

std::optional<Partition> PartitionOf(const std::string& cursor) {
  const size_t slash = cursor.find('/');
  Partition partition{cursor.substr(0, slash)};
  const char* const end = cursor.data() + cursor.size();
  if (slash == std::string::npos ||
      std::from_chars(cursor.data() + slash + 1, end, partition.number).ptr != end)
    return std::nullopt;
  return partition;
}

Subscriber::Subscriber(size_t table, Subscription subscription, bool once)
    : subscription_(std::move(subscription)),
      patterns_(subscription_.patterns),
      once_(once),
      parcel_{.table = table} {
  for (const auto& [name, cursor] : subscription_.cursors) {
    if (const std::optional<Partition> partition = PartitionOf(name)) cursors_[*partition] = cursor;
  }
}

void Subscriber::Refuse(const std::string& gap) {
  if (subscription_.accepts_gaps) {
    spdlog::warn("{}; going on from what is there", gap);
    parcel_.skips_gap = true;
  } else if (!parcel_.failure) {
    parcel_.failure =
        Error(ErrorKind::kInput, gap,
              "To do without what is missing and go on, run `headwater reattach SOURCE`. To have "
              "it again, have its producer send it, as with a new Debezium snapshot.");
  }
}

int64_t Subscriber::StartOf(const Partition& partition, const Survey& survey, int64_t earliest,
                            const std::map<Partition, int64_t>& at_time) {
  const std::string name = std::format("partition {} of {}", partition.number, partition.topic);
  const int64_t end = survey.ends.at(partition);
  const auto first = cursors_.find({partition.topic, 0});
  if (first == cursors_.end()) {
    if (subscription_.has_begun || subscription_.start_at == Timestamp()) return earliest;
    const int64_t found =
        at_time.contains(partition) && at_time.at(partition) >= 0 ? at_time.at(partition) : end;
    if (subscription_.needs_all_since_start && found == earliest && earliest > 0)
      Refuse(std::format(
          "{} has deleted its messages before offset {}, and they may be later than as_of", name,
          earliest));
    return found;
  }
  // A partition that was added is read from its very start.
  const auto own = cursors_.find(partition);
  const bool is_known = own != cursors_.end() && own->second.identity == first->second.identity;
  const int64_t next = is_known ? own->second.next : 0;
  const std::string& id = survey.topics.at(partition.topic).id;
  if (!id.empty() && !first->second.identity.empty() && id != first->second.identity) {
    Refuse(std::format("the topic {} was deleted and created again", partition.topic));
  } else if (next > end) {
    Refuse(std::format(
        "{} ends at offset {}, before this table's offset {}, so it was cut or created again", name,
        end, next));
  } else if (next < earliest) {
    Refuse(
        std::format("{} starts at offset {}, after this table's offset {}: retention has deleted "
                    "the messages in between",
                    name, earliest, next));
  } else {
    return next;
  }
  return earliest;
}

void Subscriber::CheckTopicsExist(const Survey& survey) {
  std::string missing;
  for (const std::string& name : patterns_.names()) {
    if (!survey.topics.contains(name)) missing = std::format("the topic {} does not exist", name);
  }
  if (missing.empty() && offsets_.empty())
    missing = std::format("no topic matches {}", subscription_.patterns.front());
  if (once_ && !missing.empty())
    parcel_.failure =
        Error(ErrorKind::kInput, missing, "Create it, or correct the table's `topic`.");
  if (!std::exchange(lacks_topic_, !missing.empty()) && lacks_topic_ && !once_)
    spdlog::warn("{}; waiting for it", missing);
}

void Subscriber::Place(const Survey& survey, const std::map<Partition, int64_t>& earliest,
                       Admin& admin) {
  if (!is_active_) return;
  std::map<Partition, int64_t> starts;
  for (const Partition& partition : survey.ends | std::views::keys) {
    if (patterns_.Matches(partition.topic)) starts[partition] = ToMillis(subscription_.start_at);
  }
  const bool seeks = !subscription_.has_begun && subscription_.start_at > Timestamp() &&
                     subscription_.start_at < Timestamp::max();
  const std::map<Partition, int64_t> at_time =
      seeks ? admin.FindOffsets(starts) : std::map<Partition, int64_t>();
  for (auto& [partition, start] : starts)
    start = StartOf(partition, survey, earliest.at(partition), at_time);
  offsets_ = std::move(starts);
  CheckTopicsExist(survey);
  subscription_.has_begun = true;
  subscription_.accepts_gaps = false;
  if (parcel_.failure) {
    offsets_.clear();
    return;
  }
  for (const auto& [partition, next] : offsets_) {
    cursors_[partition] = {next, survey.topics.at(partition.topic).id};
    AddPortion(partition);
  }
  if (once_ && !goal_) goal_ = survey.ends;
}

Portion& Subscriber::AddPortion(const Partition& partition) {
  return parcel_.portions.emplace_back(Portion{
      .origin = partition.topic, .partition = partition.number, .reached = cursors_.at(partition)});
}

std::optional<Parcel> Subscriber::Take(const std::map<Partition, Fetched>& fetched,
                                       const Survey& survey) {
  if (!is_active_) return std::nullopt;
  for (const auto& [partition, more] : fetched) {
    const auto own = offsets_.find(partition);
    if (own == offsets_.end() || more.next <= own->second) continue;
    const int64_t first = std::exchange(own->second, cursors_.at(partition).next = more.next);
    Portion& portion = AddPortion(partition);
    const std::vector<Message>& list = more.messages->list;
    portion.store = more.messages;
    portion.messages = {std::ranges::lower_bound(list, first, {}, &Message::offset), list.end()};
  }
  for (const auto& [partition, cursor] : cursors_) {
    // One that is gone has nothing more to say, unless the table is waiting for it.
    const bool is_drained =
        offsets_.contains(partition)
            ? survey.ends.contains(partition) && cursor.next >= survey.ends.at(partition)
            : !parcel_.failure && (survey.topics.contains(partition.topic) ||
                                   !patterns_.names().contains(partition.topic));
    if (is_drained && std::exchange(drained_at_[partition], survey.time) != survey.time)
      AddPortion(partition).drained_at = survey.time;
  }
  parcel_.is_unordered = !std::ranges::all_of(
      patterns_.names(), [&](const std::string& name) { return survey.topics.contains(name); });
  parcel_.ended = goal_ && std::ranges::all_of(offsets_, [this](const auto& own) {
                    return !goal_->contains(own.first) || own.second >= goal_->at(own.first);
                  });
  is_active_ = !parcel_.ended && !parcel_.failure;
  if (is_active_ && parcel_.portions.empty() && std::exchange(has_spoken_, true))
    return std::nullopt;
  return std::exchange(parcel_, {.table = table()});
}

}  // namespace headwater::kafka
