#include <nlohmann/json.hpp>
#include <ranges>
#include <set>

#include "base/error.h"
#include "client/redis.h"
#include "derive/lookup/session.h"

namespace headwater {
namespace {

using nlohmann::json;

// A row is named by the prefix and the one column of its key.
class RedisSession final : public LookupSession {
 public:
  RedisSession(const LookupSpec& spec, const std::string& url)
      : spec_(spec), connection_(redis::Login::Parse(url), spec.timeout) {}

  void Fetch(Keys keys, const TakeRow& take) override {
    if (!keys) return Scan(take);
    std::vector<std::string> names;
    for (std::string_view key : *keys)
      names.push_back(spec_.prefix + std::string(TakeTextCell(key).value()));
    Read(names, take);
  }

  std::string Probe() override {
    return connection_.Run(redis::Command{"GET", spec_.probe}).text.value_or("");
  }

 private:
  void Scan(const TakeRow& take) {
    std::string pattern;
    for (const char c : spec_.prefix) pattern += {'\\', c};
    std::set<std::string> seen;  // A name may come twice.
    std::string cursor = "0";
    do {
      const redis::Reply page =
          connection_.Run(redis::Command{"SCAN", cursor, "MATCH", pattern + "*", "COUNT", "1000",
                                         "TYPE", spec_.holds_json ? "string" : "hash"});
      cursor = page.items.at(0).text.value();
      std::vector<std::string> names;
      for (const redis::Reply& name : page.items.at(1).items) {
        if (seen.insert(name.text.value()).second) names.push_back(*name.text);
      }
      Read(names, take);
    } while (cursor != "0");
  }

  void Read(const std::vector<std::string>& names, const TakeRow& take) {
    std::vector<redis::Command> commands;
    commands.reserve(names.size());
    for (const std::string& name : names)
      commands.push_back({spec_.holds_json ? "GET" : "HGETALL", name});
    for (const auto& [name, reply] : std::views::zip(names, connection_.Run(commands))) {
      if (!reply.text && reply.items.empty()) continue;
      try {
        json row = reply.text ? json::parse(*reply.text) : RowOf(reply.items);
        row[spec_.columns.fields[spec_.columns.key.front()].name] =
            name.substr(spec_.prefix.size());
        std::ignore = row.dump();  // Which checks its texts.
        take(RowOfJson(spec_, row));
      } catch (const json::exception&) {
        throw Error(ErrorKind::kInput, "a value is not UTF-8, or not the JSON that it should be",
                    "Store objects with `format: json`, or text in the fields of hashes.");
      }
    }
  }

  json RowOf(const std::vector<redis::Reply>& hash) const {
    json row;
    for (const auto pair : hash | std::views::chunk(2)) {
      const std::string& text = pair[1].text.value();
      if (const std::optional<int> column = spec_.columns.Find(pair[0].text.value()))
        row[*pair[0].text] =
            spec_.columns.fields[*column].type.is_nested() ? json::parse(text) : json(text);
    }
    return row;
  }

  const LookupSpec& spec_;
  redis::Connection connection_;
};

}  // namespace

std::unique_ptr<LookupSession> OpenRedisLookup(const LookupSpec& spec, const std::string& url) {
  return std::make_unique<RedisSession>(spec, url);
}

}  // namespace headwater
