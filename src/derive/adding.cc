#include "derive/adding.h"

#include <arrow/api.h>

#include <format>
#include <ranges>
#include <utility>

#include "model/columns.h"
#include "sql/types.h"

namespace headwater {
namespace {

using Role = Totals::Role;

// Of the nth column, sN is the stored value, gN that of the rows that went, and fN that of the new.
Select SelectFor(Schema columns, std::span<const Role> roles) {
  std::vector<std::string> keys;
  std::vector<std::string> sides = {"bool_or(side = 's') as was_stored",
                                    "bool_or(side = 'g') as has_lost",
                                    "bool_or(side = 'f') as has_gained"};
  std::vector<std::string> values;
  std::string is_empty = "false";
  std::vector<std::string> has_rows = {"has_gained"};
  std::vector<std::string> doubts = {"has_lost and not was_stored"};
  for (const auto& [at, role] : std::views::enumerate(roles)) {
    Field& field = columns.fields[at];
    field.name = std::format("c{}", at);
    const auto spell = [at](std::string_view pattern) {
      return std::vformat(pattern, std::make_format_args(at));
    };
    std::string value = field.name;
    if (role == Role::kKey) {
      keys.push_back(field.name);
      sides.push_back(field.name);
    } else if (role == Role::kOfKeys) {
      sides.push_back(spell("first(c{0}) as c{0}"));
    } else {
      for (const char side : {'s', 'g', 'f'})
        sides.push_back(std::format("any_value(c{0}) filter (side = '{1}') as {1}{0}", at, side));
    }
    if (role == Role::kMin || role == Role::kMax) {
      const std::string best = role == Role::kMin ? "least" : "greatest";
      value = best + spell("(s{0}, f{0})");
      doubts.push_back(spell("g{0} = s{0} and " + best + "(g{0}, f{0}) is distinct from f{0}"));
      has_rows.push_back(value + " is not null");
    } else if (role != Role::kKey && role != Role::kOfKeys) {
      value = spell(
          "if(coalesce(s{0}, f{0}) is null, null, coalesce(s{0}, 0) - coalesce(g{0}, 0) + "
          "coalesce(f{0}, 0))");
      has_rows.push_back(value + " <> 0");
      if (role == Role::kCountOfRows) is_empty = value + " = 0";
      if (role == Role::kSum) doubts.push_back(spell("f{0} is null and g{0} = s{0}"));
    }
    values.push_back(std::format("try_cast({} as {})", value, SqlType(field.type)));
    doubts.push_back(std::format("({} is null) <> ({} is null)", values.back(), value));
  }
  // With no GROUP BY there is one row, whatever the input.
  if (keys.empty()) {
    is_empty = "false";
  } else {
    doubts.push_back(std::format("({}) is not true", Joined(has_rows, " or ")));
  }
  return {.sql = {.text = std::format(R"(
              select {}, (({}) is true) as is_doubtful
              from (select {} from (select 's' as side, * from s union all select 'g', * from g
                                    union all select 'f', * from f) {} {})
              where ({}) is not true)",
                                      Joined(values), Joined(doubts, " or "), Joined(sides),
                                      keys.empty() ? "" : "group by", Joined(keys), is_empty)},
          .tables = {{{"main", "s"}, columns}, {{"main", "g"}, columns}, {{"main", "f"}, columns}}};
}

}  // namespace

Adder::Adder(const Schema& columns, std::span<const Role> roles, const DatabaseOptions& options)
    : schema_(ToArrow(columns)), statement_(SelectFor(columns, roles), options) {
  for (const auto& [at, role] : std::views::enumerate(roles)) {
    if (role == Role::kKey) keys_.push_back(static_cast<int>(at));
  }
}

Adder::Sums Adder::Add(Statement::Rows stored, Statement::Rows gone, Statement::Rows fresh) {
  const auto marked = statement_.RunWhole({std::move(stored), std::move(gone), std::move(fresh)});
  const arrow::BooleanArray doubts(marked->column_data().back());
  std::vector<uint32_t> sure;
  std::vector<uint32_t> doubtful;
  for (uint32_t row = 0; row < doubts.length(); ++row)
    (doubts.Value(row) ? doubtful : sure).push_back(row);
  arrow::ArrayVector columns = marked->columns();
  columns.pop_back();
  const auto rows = arrow::RecordBatch::Make(schema_, marked->num_rows(), std::move(columns));
  return {Take(rows, sure), Take(rows, doubtful)};
}

}  // namespace headwater
