#include <ranges>

#include "pipeline/config_parts.h"

namespace headwater {
namespace {

// Those that a source gives to its tables.
const std::vector<std::string> kDefaultKeys = {"format",     "delimiter",  "header",
                                               "on_error",   "time_unit",  "decimals",
                                               "idle_after", "max_columns"};

kafka::Settings ReadKafkaSettings(const Setting& setting, const std::filesystem::path& base) {
  Forbid(setting, {"bootstrap.servers", "metadata.broker.list", "group.id"},
         "the source has keys for that", "Use `brokers` and `group`.");
  Forbid(setting,
         {"enable.auto.commit", "enable.auto.offset.store", "auto.offset.reset",
          "enable.partition.eof", "isolation.level"},
         "offsets commit with the rows, and only committed messages are read",
         "Remove it. See `start_at`.");
  kafka::Settings settings;
  for (const auto& [key, value] : setting.Entries()) {
    const std::string name = key.Text();
    std::string& text = settings[name] = value.Text();
    if (name.starts_with("ssl.") && name.ends_with(".location") && text != "probe")
      text = base / text;
    try {
      kafka::CheckSetting(name, text);
    } catch (const Error& error) {
      value.Refuse(error.what(), error.remedy());
    }
  }
  // It would otherwise look only where it was built.
  if (!settings.contains("ssl.ca.pem")) settings.emplace("ssl.ca.location", "probe");
  return settings;
}

kafka::RegistryOptions ReadRegistry(const Setting& setting) {
  if (!setting.is_map()) return {ReadUrl(setting)};
  setting.AllowKeys({"url", "user", "password"});
  return {ReadUrl(setting.Require("url", "http://host:8081")),
          setting.Require("user", "headwater").Text(),
          setting.Require("password", "${REGISTRY_PASSWORD}").Text()};
}

}  // namespace

SourceConfig ReadMessageSource(const std::string& name, const Setting& setting,
                               const std::filesystem::path& base, const Config& config) {
  const bool is_kafka = setting.Find("type")->Text() == "kafka";
  std::vector<std::string> keys =
      is_kafka ? std::vector<std::string>{"type",     "brokers",         "group",
                                          "settings", "schema_registry", "start_at"}
               : std::vector<std::string>{"type", "poll_interval", "settle"};
  keys.insert(keys.end(), kDefaultKeys.begin(), kDefaultKeys.end());
  setting.AllowKeys(keys);
  SourceConfig source{.name = name};
  if (!is_kafka) {
    source.files = {
        .poll_interval = std::min(config.commit_interval, files::SourceOptions().poll_interval),
        .s3 = config.s3};
    if (const auto interval = setting.Find("poll_interval"))
      source.files->poll_interval = ReadCommitInterval(*interval);
    if (const auto settle = setting.Find("settle")) source.files->settle = ReadDuration(*settle);
    return source;
  }
  const auto group = setting.Find("group");
  source.kafka = {.group = group ? group->Text() : "headwater_" + name};
  if (const auto settings = setting.Find("settings"))
    source.kafka->settings = ReadKafkaSettings(*settings, base);
  const Setting brokers = setting.Require("brokers", "localhost:9092");
  const std::string& list = source.kafka->settings["bootstrap.servers"] =
      brokers.is_list()
          ? ReadNames(brokers) | std::views::join_with(',') | std::ranges::to<std::string>()
          : brokers.Text();
  if (list.empty() || list.contains('@'))
    brokers.Refuse("it must be host:port, or a list of them", "Give credentials under `settings`.");
  if (const auto registry = setting.Find("schema_registry"))
    source.registry = ReadRegistry(*registry);
  return source;
}

}  // namespace headwater
