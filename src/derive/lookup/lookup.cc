#include "derive/lookup/lookup.h"

#include <format>
#include <mutex>
#include <nlohmann/json.hpp>
#include <ranges>

#include "base/error.h"
#include "derive/lookup/cache.h"
#include "derive/lookup/exactness.h"
#include "derive/lookup/hosts.h"
#include "derive/lookup/row_keys.h"
#include "sql/types.h"

namespace headwater {
namespace {

using Row = LookupCache::Row;

// Thread-safe. Requests to its hosts take turns, and what comes before and after them does not.
class Lookup {
 public:
  explicit Lookup(LookupSpec spec)
      : spec_(std::move(spec)),
        keys_(spec_.columns),
        hosts_(spec_),
        cache_(spec_.cache_bytes, spec_.max_age) {}

  std::vector<Row> Find(std::span<const std::string> keys) {
    try {
      if (spec_.cache == LookupSpec::Cache::kNone) return Pick(Fetch(keys), keys);
      const std::scoped_lock lock(cache_mutex_);
      if (spec_.cache == LookupSpec::Cache::kPartial) return FindThroughCache(keys);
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

  std::vector<Row> FindThroughCache(std::span<const std::string> keys) {
    const Timestamp now = Now();
    Rows rows;
    std::vector<std::string> unknown;
    for (const std::string& key : keys) {
      if (const Row* const known = cache_.Find(key, now)) {
        rows.try_emplace(key, *known);
      } else if (rows.try_emplace(key).second) {
        unknown.push_back(key);
      }
    }
    Rows fetched = Fetch(unknown);
    for (const std::string& key : unknown)
      cache_.Add(key, rows[key] = std::move(fetched[key]), now);
    return Pick(rows, keys);
  }

  Rows Fetch(LookupSession::Keys keys) {
    Rows rows(keys ? keys->size() : 0);
    std::vector<std::string> distinct;
    if (keys) {
      std::ranges::copy_if(*keys, std::back_inserter(distinct),
                           [&](const std::string& key) { return rows.try_emplace(key).second; });
      if (distinct.empty()) return rows;
      keys = distinct;
    }
    std::unique_lock lock(hosts_mutex_);
    std::vector<std::string> answer = hosts_.Fetch(keys);
    lock.unlock();

    std::vector<std::string> strange_keys;  // That are not spelt as any that was asked for.
    std::vector<std::string> strange_rows;
    for (std::string& row : answer) {
      CheckIsExact(row, spec_.columns.fields);
      std::optional<std::string> key = keys_.Of(row);
      if (!key && keys)
        throw Error(ErrorKind::kInput, "a row of its answer has no key",
                    "Give each the columns of `key`.");
      if (!key) continue;
      if (const auto asked = rows.find(*key); asked != rows.end()) {
        Keep(std::move(row), *asked);
      } else {
        strange_keys.push_back(*std::move(key));
        strange_rows.push_back(std::move(row));
      }
    }
    for (const auto& [key, row] : std::views::zip(keys_.Respell(strange_keys), strange_rows))
      Keep(std::move(row), *rows.try_emplace(key).first);
    return rows;
  }

  // A store that ignores case gives one row for each spelling that it is asked for.
  void Keep(std::string row, Rows::value_type& entry) const {
    if (entry.second && entry.second != row)
      throw Error(ErrorKind::kInput,
                  "two rows have one key: " + JsonOfKey(spec_, entry.first).dump(),
                  "Give it a `key` that is unique.");
    entry.second = std::move(row);
  }

  const LookupSpec spec_;
  RowKeys keys_;
  std::mutex hosts_mutex_;
  LookupHosts hosts_;
  std::mutex cache_mutex_;
  LookupCache cache_;
  Rows all_;
  Timestamp loaded_at_;
};

// SQL that gives a struct of texts the types of the columns.
std::string Typed(const std::string& texts, const std::vector<Field>& fields) {
  const std::string type = SqlType(Type::Struct(fields));
  if (std::ranges::none_of(fields, &Type::is_nested, &Field::type))
    return std::format("{}::{}", texts, type);
  std::vector<std::string> cells;
  for (const Field& field : fields) {
    std::string cell = "found." + QuoteIdentifier(field.name);
    if (field.type.is_nested())
      cell = std::format("json_transform_strict({}, {})", cell,
                         StringLiteral(nlohmann::json(SqlType(field.type)).dump()));
    cells.push_back(std::format("{} := {}", QuoteIdentifier(field.name), cell));
  }
  return std::format(
      "list_transform([{}], lambda found: if(found is null, null, struct_pack({})::{}))[1]", texts,
      Joined(cells), type);
}

}  // namespace

void AddLookup(LookupSpec spec, const std::string& place, Functions& functions) {
  TextFunction function{std::string(TextFunction::kPrefix) + spec.name, spec.columns.key.size()};
  for (const Field& field : spec.columns.fields) function.fields.push_back(field.name);
  std::vector<std::string> parameters(function.parameters);
  for (size_t at = 0; at < parameters.size(); ++at) parameters[at] = std::format("key{}", at + 1);
  const std::string call =
      std::format("{}({})", QuoteIdentifier(function.name), KeySql(spec.columns, parameters));
  functions.macros.push_back(
      {place, std::format("create macro {}({}) as {}", QuoteIdentifier(spec.name),
                          Joined(parameters), Typed(call, spec.columns.fields))});
  function.call = std::bind_front(&Lookup::Find, std::make_shared<Lookup>(std::move(spec)));
  functions.outside.push_back(std::move(function));
}

}  // namespace headwater
