#include "derive/lookup/session.h"

#include <nlohmann/json.hpp>

#include "base/command.h"
#include "base/error.h"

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
    for (const nlohmann::json& row : rows) take(RowOfJson(spec_, row));
  }

  std::string Probe() override { return {}; }

 private:
  std::string Ask(Keys keys) {
    nlohmann::json asked;
    for (const std::string& key : keys.value_or(std::span<const std::string>()))
      asked.push_back(JsonOfKey(spec_, key));
    try {
      return command_.Ask(asked.dump(), spec_.cache_bytes);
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

std::string RowOfJson(const LookupSpec& spec, const nlohmann::json& object) {
  std::string row;
  for (const Field& field : spec.columns.fields) {
    const auto cell = object.find(field.name);
    if (cell == object.end() || cell->is_null()) {
      AppendTextCell(std::nullopt, row);
    } else {
      AppendTextCell(
          cell->is_string() && !field.type.is_nested() ? cell->get<std::string>() : cell->dump(),
          row);
    }
  }
  return row;
}

nlohmann::json JsonOfKey(const LookupSpec& spec, std::string_view key) {
  nlohmann::json object;
  for (const int column : spec.columns.key)
    object[spec.columns.fields[column].name] = TakeTextCell(key).value();
  return object;
}

Error TooLarge(const LookupSpec& spec) {
  return {ErrorKind::kInput, "its rows take more than " + FormatBytes(spec.cache_bytes),
          "Raise `cache_size`, list fewer columns, or use `cache: partial`."};
}

}  // namespace headwater
