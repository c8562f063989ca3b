#include "client/kafka/admin.h"

#include <librdkafka/rdkafka.h>

#include <span>
#include <utility>

#include "client/kafka/partition_list.h"

namespace headwater::kafka {
namespace {

constexpr int kTimeoutMillis = 5000;
constexpr int kPollMillis = 50;

template <typename T>
auto Own(T* object, void (*destroy)(T*)) {
  return std::unique_ptr<T, void (*)(T*)>(object, destroy);
}

auto OptionsFor(const Handle& handle, rd_kafka_admin_op_t operation) {
  auto options =
      Own(rd_kafka_AdminOptions_new(handle.get(), operation), rd_kafka_AdminOptions_destroy);
  rd_kafka_AdminOptions_set_request_timeout(options.get(), kTimeoutMillis, nullptr, 0);
  return options;
}

// `send` takes the queue that is to get the answer.
auto Ask(Handle& handle, const std::stop_token& stop, const std::string& action, const auto& send) {
  const auto queue = Own(rd_kafka_queue_new(handle.get()), rd_kafka_queue_destroy);
  send(queue.get());
  while (!stop.stop_requested()) {
    auto answer = Own(rd_kafka_queue_poll(queue.get(), kPollMillis), rd_kafka_event_destroy);
    handle.CheckLogin();
    if (!answer) continue;
    if (const int code = rd_kafka_event_error(answer.get())) throw handle.Failure(action, code);
    return answer;
  }
  throw Error(ErrorKind::kCancelled, "stopped while waiting for Kafka");
}

}  // namespace

Admin::Admin(const Settings& settings, std::stop_token stop)
    : handle_(settings),
      stop_(std::move(stop)),
      commits_(rd_kafka_queue_new(handle_.get()), rd_kafka_queue_destroy) {}

std::vector<std::string> Admin::ListTopics() {
  const rd_kafka_metadata_t* answer = nullptr;
  const int code =
      rd_kafka_metadata(handle_.get(), /*all_topics=*/1, nullptr, &answer, kTimeoutMillis);
  const auto metadata = Own(answer, rd_kafka_metadata_destroy);
  handle_.CheckLogin();
  if (code != 0) throw handle_.Failure("list the topics", code);
  std::vector<std::string> names;
  for (const auto& topic : std::span(metadata->topics, metadata->topic_cnt))
    names.emplace_back(topic.topic);
  return names;
}

std::map<std::string, Topic> Admin::Describe(const std::set<std::string>& topics) {
  if (topics.empty()) return {};
  std::vector<const char*> names;
  names.reserve(topics.size());
  for (const std::string& topic : topics) names.push_back(topic.c_str());
  const auto asked = Own(rd_kafka_TopicCollection_of_topic_names(names.data(), names.size()),
                         rd_kafka_TopicCollection_destroy);
  const auto answer = Ask(handle_, stop_, "describe the topics", [&](rd_kafka_queue_t* queue) {
    rd_kafka_DescribeTopics(handle_.get(), asked.get(),
                            OptionsFor(handle_, RD_KAFKA_ADMIN_OP_DESCRIBETOPICS).get(), queue);
  });
  size_t count = 0;
  const auto* const* const described = rd_kafka_DescribeTopics_result_topics(
      rd_kafka_event_DescribeTopics_result(answer.get()), &count);
  std::map<std::string, Topic> found;
  for (const rd_kafka_TopicDescription_t* topic : std::span(described, count)) {
    const std::string name = rd_kafka_TopicDescription_name(topic);
    const int code = rd_kafka_error_code(rd_kafka_TopicDescription_error(topic));
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) continue;
    if (code != 0) throw handle_.Failure("describe the topic " + name, code);
    size_t partitions = 0;
    rd_kafka_TopicDescription_partitions(topic, &partitions);
    const rd_kafka_Uuid_t* const id = rd_kafka_TopicDescription_topic_id(topic);
    found[name] = {rd_kafka_Uuid_most_significant_bits(id) != 0 ? rd_kafka_Uuid_base64str(id) : "",
                   static_cast<int>(partitions)};
  }
  return found;
}

std::map<Partition, int64_t> Admin::FindOffsets(const std::map<Partition, int64_t>& times) {
  if (times.empty()) return {};
  const auto options = OptionsFor(handle_, RD_KAFKA_ADMIN_OP_LISTOFFSETS);
  rd_kafka_AdminOptions_set_isolation_level(options.get(), RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED);
  const auto answer = Ask(handle_, stop_, "look up offsets", [&](rd_kafka_queue_t* queue) {
    rd_kafka_ListOffsets(handle_.get(), ToList(times).get(), options.get(), queue);
  });
  size_t count = 0;
  const auto* const* const infos =
      rd_kafka_ListOffsets_result_infos(rd_kafka_event_ListOffsets_result(answer.get()), &count);
  std::map<Partition, int64_t> offsets;
  for (const rd_kafka_ListOffsetsResultInfo_t* info : std::span(infos, count)) {
    const rd_kafka_topic_partition_t& found = *rd_kafka_ListOffsetsResultInfo_topic_partition(info);
    if (found.err != 0)
      throw handle_.Failure(std::string("look up offsets of ") + found.topic, found.err);
    offsets[{found.topic, found.partition}] = found.offset;
  }
  if (offsets.size() != times.size())
    throw handle_.Failure("look up offsets", RD_KAFKA_RESP_ERR__PARTIAL);
  return offsets;
}

void Admin::StartCommit(const std::string& group, const std::map<Partition, int64_t>& offsets) {
  const auto request =
      Own(rd_kafka_AlterConsumerGroupOffsets_new(group.c_str(), ToList(offsets).get()),
          rd_kafka_AlterConsumerGroupOffsets_destroy);
  rd_kafka_AlterConsumerGroupOffsets_t* only = request.get();
  rd_kafka_AlterConsumerGroupOffsets(
      handle_.get(), &only, 1,
      OptionsFor(handle_, RD_KAFKA_ADMIN_OP_ALTERCONSUMERGROUPOFFSETS).get(), commits_.get());
}

bool Admin::AwaitCommit(Duration wait) {
  const auto answer = Own(
      rd_kafka_queue_poll(commits_.get(), static_cast<int>(wait / std::chrono::milliseconds(1))),
      rd_kafka_event_destroy);
  if (!answer) return false;
  int code = rd_kafka_event_error(answer.get());
  if (code == 0) {
    size_t count = 0;
    const rd_kafka_group_result_t* const group = *rd_kafka_AlterConsumerGroupOffsets_result_groups(
        rd_kafka_event_AlterConsumerGroupOffsets_result(answer.get()), &count);
    code = rd_kafka_error_code(rd_kafka_group_result_error(group));
    if (const auto* const list = rd_kafka_group_result_partitions(group)) {
      for (const rd_kafka_topic_partition_t& partition : std::span(list->elems, list->cnt))
        code = code != 0 ? code : partition.err;
    }
  }
  if (code != 0) throw handle_.Failure("commit the group's offsets", code);
  return true;
}

}  // namespace headwater::kafka
