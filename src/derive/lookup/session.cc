#include "derive/lookup/session.h"

#include <format>
#include <nlohmann/json.hpp>

#include "base/command.h"
#include "base/error.h"
#include "sql/statement.h"

namespace headwater {
namespace {

class CommandSession final : public LookupSession {
 public:
  CommandSession(const LookupSpec& spec, const std::string& command, const std::stop_token& stop)
      : spec_(spec), command_(command, spec.folder, stop) {}

  void Fetch(Keys keys, const TakeRow& take) override {
    const auto rows = nlohmann::json::parse(Ask(keys), nullptr, /*allow_exceptions=*/false);
    if (!rows.is_array() || !std::ranges::all_of(rows, &nlohmann::json::is_object))
      throw Error(ErrorKind::kInput, "its answer is not a JSON array of objects",
                  "Have the command print one line for each that it reads, and nothing else.");
    for (const nlohmann::json& row : rows) take(row.dump());
  }

  std::string Probe() override { return {}; }

 private:
  std::string Ask(Keys keys) {
    try {
      return command_.Ask(keys ? KeyArray(*keys) : "null", spec_.cache_bytes);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kInput) throw TooLarge(spec_);
      throw;
    }
  }

  const LookupSpec& spec_;
  LineCommand command_;
};

}  // namespace

std::unique_ptr<LookupSession> OpenCommandLookup(const LookupSpec& spec, const std::string& command,
                                                 const std::stop_token& stop) {
  return std::make_unique<CommandSession>(spec, command, stop);
}

std::vector<std::string> ValuesOfKey(const LookupSpec& spec, const std::string& key) {
  const auto object = nlohmann::json::parse(key);
  std::vector<std::string> values;
  values.reserve(spec.columns.key.size());
  for (const int column : spec.columns.key)
    values.push_back(object.at(spec.columns.fields[column].name));
  return values;
}

Error TooLarge(const LookupSpec& spec) {
  return {ErrorKind::kInput, "its rows take more than " + FormatBytes(spec.cache_bytes),
          "Raise `cache_size`, list fewer columns, or use `cache: partial`."};
}

std::string KeyArray(std::span<const std::string> keys) {
  return std::format("[{}]", Joined({keys.begin(), keys.end()}));
}

}  // namespace headwater
