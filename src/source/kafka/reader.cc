#include "source/kafka/reader.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/faults.h"
#include "client/kafka/consumer.h"
#include "codec/avro_binary.h"

namespace headwater::kafka {
namespace {

// Gathers one poll's messages by partition.
class Gatherer final : public Consumer::Sink {
 public:
  void OnPartition(const Partition& partition) override {
    current_ = &fetched[partition];
    if (!current_->messages) current_->messages = std::make_shared<Messages>();
  }

  void OnHeader(std::string_view name, std::string_view value) override {
    headers_.Bytes(name);
    headers_.Bytes(value);
  }

  void OnMessage(const Consumer::Message& message) override {
    Messages& messages = *current_->messages;
    Message& kept =
        messages.list.emplace_back(Message{.offset = message.offset, .millis = message.millis});
    const bool is_oversized = std::ssize(message.value.value_or("")) > kMaxRecordBytes;
    if (is_oversized) messages.faults.emplace(message.offset, OversizedRecord());
    if (message.key) kept.key = messages.Keep(*message.key);
    if (message.value)
      kept.value =
          messages.Keep(is_oversized ? message.value->substr(0, kKeptOfOversized) : *message.value);
    if (!headers_.bytes().empty()) kept.headers = messages.Keep(headers_.bytes());
    headers_.Clear();
    current_->next = message.offset + 1;
  }

  void OnEnd(int64_t offset) override { current_->next = std::max(current_->next, offset); }

  std::map<Partition, Fetched> fetched;

 private:
  Fetched* current_ = nullptr;
  avro::Encoder headers_;
};

class Reader final : public MessageReader {
 public:
  Reader(Settings settings, Admin& admin, Surveyor& surveyor, std::shared_ptr<const Survey> survey,
         std::vector<Subscriber> subscribers, bool once)
      : settings_(std::move(settings)),
        admin_(admin),
        surveyor_(surveyor),
        survey_(std::move(survey)),
        subscribers_(std::move(subscribers)),
        once_(once) {}

  std::vector<size_t> tables() const override {
    return subscribers_ | std::views::transform(&Subscriber::table) |
           std::ranges::to<std::vector>();
  }

  // The first parcels only say where the tables begin.
  std::vector<Parcel> Next(int64_t max_bytes) override {
    Gatherer gatherer;
    if (std::exchange(has_begun_, true)) Poll(max_bytes, gatherer);
    std::vector<Parcel> parcels;
    for (Subscriber& subscriber : subscribers_) {
      if (std::optional<Parcel> parcel = subscriber.Take(gatherer.fetched, *survey_))
        parcels.push_back(*std::move(parcel));
    }
    return parcels;
  }

 private:
  void Poll(int64_t max_bytes, Gatherer& gatherer) {
    FaultPoint("kafka.poll");
    std::shared_ptr<const Survey> newest = surveyor_.Look();
    if (const std::optional<Error> trouble = surveyor_.trouble(); trouble && once_)
      throw Error(*trouble);
    if (newest->topics != survey_->topics) return Replace();
    survey_ = std::move(newest);
    if (!consumer_) {
      std::map<Partition, int64_t> lowest;
      for (const Subscriber& subscriber :
           subscribers_ | std::views::filter(&Subscriber::is_active)) {
        for (const auto& [partition, offset] : subscriber.offsets()) {
          int64_t& known = lowest.try_emplace(partition, offset).first->second;
          known = std::min(known, offset);
        }
      }
      consumer_.emplace(settings_, lowest);
    }
    if (consumer_->Poll(max_bytes, gatherer)) return;
    gatherer.fetched.clear();
    Replace();
  }

  // A new consumer knows of every new partition at once.
  void Replace() {
    consumer_.reset();
    survey_ = surveyor_.LookNow();
    const std::map<Partition, int64_t> earliest = FindEarliest(admin_, *survey_);
    for (Subscriber& subscriber : subscribers_) subscriber.Place(*survey_, earliest, admin_);
  }

  Settings settings_;
  Admin& admin_;
  Surveyor& surveyor_;
  std::shared_ptr<const Survey> survey_;
  std::vector<Subscriber> subscribers_;
  bool once_;
  bool has_begun_ = false;
  std::optional<Consumer> consumer_;
};

}  // namespace

std::map<Partition, int64_t> FindEarliest(Admin& admin, const Survey& survey) {
  std::map<Partition, int64_t> asked = survey.ends;
  std::ranges::fill(asked | std::views::values, Admin::kEarliest);
  return admin.FindOffsets(asked);
}

std::unique_ptr<MessageReader> OpenReader(Settings settings, Admin& admin, Surveyor& surveyor,
                                          std::shared_ptr<const Survey> survey,
                                          std::vector<Subscriber> subscribers, bool once) {
  return std::make_unique<Reader>(std::move(settings), admin, surveyor, std::move(survey),
                                  std::move(subscribers), once);
}

}  // namespace headwater::kafka
