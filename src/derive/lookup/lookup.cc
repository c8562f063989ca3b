#include "derive/lookup/lookup.h"

#include <format>
#include <mutex>
#include <nlohmann/json.hpp>

#include "base/arrow_status.h"
#include "base/error.h"
#include "derive/lookup/cache.h"
#include "derive/lookup/hosts.h"
#include "sql/types.h"

namespace headwater {
namespace {

using Row = LookupCache::Row;

// A key's JSON, which is the same for equal values however they are spelt. Null if any is.
std::string KeySql(const Schema& columns, const std::vector<std::string>& values) {
  std::vector<std::string> cells;
  for (const auto& [column, value] : std::views::zip(columns.key, values)) {
    const Field& field = columns.fields[column];
    cells.push_back(std::format("{}, cast({} as {})::varchar", StringLiteral(field.name), value,
                                SqlType(field.type)));
  }
  return std::format("if({} is null, null, json_object({})::varchar)",
                     Joined(values, " is null or "), Joined(cells));
}

// Gives each row's key, and the row with just the lookup's columns.
Select KeyingSelect(const Schema& columns) {
  const auto path = [](const Field& field) {
    return StringLiteral((nlohmann::json::json_pointer() / field.name).to_string());
  };
  std::vector<std::string> key;
  key.reserve(columns.key.size());
  for (const int column : columns.key)
    key.push_back(std::format("json_extract_string(text, {})", path(columns.fields[column])));
  std::vector<std::string> cells;
  cells.reserve(columns.fields.size());
  for (const Field& field : columns.fields)
    cells.push_back(
        std::format("{}, json_extract(text, {})", StringLiteral(field.name), path(field)));
  return {.sql = {.text = std::format("select {}, json_object({}) from given", KeySql(columns, key),
                                      Joined(cells))},
          .tables = {{{"main", "given"}, {{{"text", {TypeKind::kString}}}}}}};
}

class Lookup {
 public:
  explicit Lookup(LookupSpec spec)
      : spec_(std::move(spec)), hosts_(spec_), cache_(spec_.cache_bytes, spec_.max_age) {}

  std::vector<Row> Find(std::span<const std::string> keys) {
    const std::scoped_lock lock(mutex_);
    try {
      if (spec_.cache != LookupSpec::Cache::kFull) return Pick(Gather(keys), keys);
      if (const Timestamp now = Now(); now >= loaded_at_ + spec_.max_age) {
        all_.clear();
        all_ = Fetch(std::nullopt);
        loaded_at_ = now;
      }
      return Pick(all_, keys);
    } catch (const Error& error) {
      throw Error(error.kind(), error.what(),
                  error.remedy().empty() ? "Check its `table` and `columns`." : error.remedy())
          .About("lookup " + spec_.name);
    }
  }

 private:
  using Rows = std::unordered_map<std::string, Row>;

  static std::vector<Row> Pick(const Rows& rows, std::span<const std::string> keys) {
    std::vector<Row> picked;
    picked.reserve(keys.size());
    for (const std::string& key : keys) {
      const auto found = rows.find(key);
      picked.push_back(found != rows.end() ? found->second : std::nullopt);
    }
    return picked;
  }

  Rows Gather(std::span<const std::string> keys) {
    const Timestamp now = Now();
    Rows rows;
    std::vector<std::string> unknown;
    for (const std::string& key : keys) {
      const auto [entry, is_new] = rows.try_emplace(key);
      if (!is_new) continue;
      if (const Row* const known = cache_.Find(key, now)) {
        entry->second = *known;
      } else {
        unknown.push_back(key);
      }
    }
    Rows fetched = unknown.empty() ? Rows() : Fetch(unknown);
    for (const std::string& key : unknown) {
      const Row& row = rows[key] = std::move(fetched[key]);
      if (spec_.cache == LookupSpec::Cache::kPartial) cache_.Add(key, row, now);
    }
    return rows;
  }

  Rows Fetch(LookupSession::Keys keys) {
    arrow::StringBuilder texts;
    Ok(texts.AppendValues(hosts_.Fetch(keys)));
    const auto given = Ok(texts.Finish());
    const auto keyed = Key(arrow::RecordBatch::Make(
        arrow::schema({arrow::field("text", given->type())}), given->length(), {given}));
    const arrow::StringArray own_keys(keyed->column_data(0));
    const arrow::StringArray own_rows(keyed->column_data(1));
    Rows rows;
    for (int64_t row = 0; row < keyed->num_rows(); ++row) {
      if (own_keys.IsNull(row) && keys)
        throw Error(ErrorKind::kInput, "a row of its answer has no key",
                    "Give each the columns of `key`.");
      if (own_keys.IsNull(row)) continue;
      if (!rows.try_emplace(own_keys.GetString(row), own_rows.GetString(row)).second)
        throw Error(ErrorKind::kInput, "two rows have one key: " + own_keys.GetString(row),
                    "Give it a `key` that is unique.");
    }
    return rows;
  }

  std::shared_ptr<arrow::RecordBatch> Key(const std::shared_ptr<arrow::RecordBatch>& texts) {
    if (!keying_) keying_.emplace(KeyingSelect(spec_.columns));
    try {
      return keying_->RunWhole({Statement::RowsOf({texts})});
    } catch (const Error& error) {
      if (!error.remedy().empty()) throw;
      throw Error(ErrorKind::kInput, "a row's key is not of its type", "Check its `columns`.");
    }
  }

  const LookupSpec spec_;
  std::mutex mutex_;
  LookupHosts hosts_;
  LookupCache cache_;
  Rows all_;
  Timestamp loaded_at_;
  std::optional<Statement> keying_;
};

}  // namespace

void AddLookup(LookupSpec spec, const std::string& place, Functions& functions) {
  const std::string function = std::string(TextFunction::kPrefix) + spec.name;
  std::vector<std::string> parameters(spec.columns.key.size());
  for (size_t at = 0; at < parameters.size(); ++at) parameters[at] = std::format("key{}", at + 1);
  nlohmann::ordered_json types;
  // Only a cast takes "1" for true.
  for (const Field& field : spec.columns.fields)
    types[field.name] = field.type.kind == TypeKind::kBoolean ? "VARCHAR" : SqlType(field.type);
  functions.macros.push_back(
      {place, std::format("create macro {}({}) as json_transform_strict({}({}), {})::{}",
                          QuoteIdentifier(spec.name), Joined(parameters), QuoteIdentifier(function),
                          KeySql(spec.columns, parameters), StringLiteral(types.dump()),
                          SqlType(Type::Struct(spec.columns.fields)))});
  functions.outside.push_back(
      {function, std::bind_front(&Lookup::Find, std::make_shared<Lookup>(std::move(spec)))});
}

}  // namespace headwater
