#include "client/kafka/handle.h"

#include <librdkafka/rdkafka.h>
#include <spdlog/spdlog.h>

#include <array>
#include <format>
#include <utility>

namespace headwater::kafka {
namespace {

using Conf = std::unique_ptr<rd_kafka_conf_t, decltype(&rd_kafka_conf_destroy)>;

void Set(const Conf& conf, const std::string& name, const std::string& value) {
  std::array<char, 512> why{};
  const rd_kafka_conf_res_t result =
      rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), why.data(), why.size());
  if (result == RD_KAFKA_CONF_OK) return;
  throw Error(ErrorKind::kConfig,
              result == RD_KAFKA_CONF_UNKNOWN ? "librdkafka has no such setting"
                                              : "librdkafka does not take that value",
              "See librdkafka's CONFIGURATION.md. Some names differ from those of Java's client.");
}

// There is no group to leave.
void Destroy(rd_kafka_t* client) {
  rd_kafka_destroy_flags(client, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

}  // namespace

void CheckSetting(const std::string& name, const std::string& value) {
  Set(Conf(rd_kafka_conf_new(), rd_kafka_conf_destroy), name, value);
}

Handle::Handle(const Settings& settings)
    : brokers_(settings.at("bootstrap.servers")), client_(nullptr, Destroy) {
  Conf conf(rd_kafka_conf_new(), rd_kafka_conf_destroy);
  for (const auto& [name, value] : settings) Set(conf, name, value);
  rd_kafka_conf_set_opaque(conf.get(), this);
  rd_kafka_conf_set_log_cb(conf.get(), [](const rd_kafka_t*, int, const char*, const char* text) {
    spdlog::debug("kafka: {}", text);
  });
  rd_kafka_conf_set_error_cb(conf.get(), [](rd_kafka_t*, int code, const char* text, void* opaque) {
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) return;
    Handle& self = *static_cast<Handle*>(opaque);
    const std::scoped_lock lock(self.mutex_);
    self.last_error_ = text;
    self.is_refused_ = self.last_error_.contains("certificate verify failed") ||
                       (code == RD_KAFKA_RESP_ERR__AUTHENTICATION &&
                        !self.last_error_.contains("transport failure"));
  });
  std::array<char, 512> why{};
  client_.reset(rd_kafka_new(RD_KAFKA_CONSUMER, conf.get(), why.data(), why.size()));
  if (!client_)
    throw Error(ErrorKind::kConfig, std::format("librdkafka cannot start: {}", why.data()),
                "Correct the source's `settings`.");
  std::ignore = conf.release();
}

void Handle::CheckLogin() {
  rd_kafka_poll(get(), 0);
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(is_refused_, false)) return;
  throw Error(ErrorKind::kInput, "cannot log in to Kafka: " + last_error_,
              "Check the sasl.* and ssl.* keys of the source's `settings`.");
}

Error Handle::Failure(const std::string& action, int code) {
  const auto error = static_cast<rd_kafka_resp_err_t>(code);
  const std::string message =
      std::format("cannot {} at {}: {}", action, brokers_, rd_kafka_err2str(error));
  if (error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
      error == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED)
    return {ErrorKind::kInput, message,
            "Grant the user Describe and Read on the topics and on the source's `group`."};
  const std::scoped_lock lock(mutex_);
  return {
      ErrorKind::kTransient,
      last_error_.empty() ? message : std::format("{} ({})", message, last_error_),
      "Check that Kafka is up, the source's `brokers`, and security.protocol in its `settings`."};
}

}  // namespace headwater::kafka
