#include "derive/tree.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "base/error.h"
#include "sql/types.h"
#include "table/definition.h"

namespace headwater {
namespace {

using enum TreeDefinition::Inheritance;

// {0} is the nodes. Each of {1} to {6} is a list that goes on from a comma, or nothing. What no
// root and no orphan leads to is in a cycle, or below one.
constexpr std::string_view kQuery = R"(
with recursive nodes as not materialized ({0}),
walk as (
  select n.id {1}, n.id as root_id, 0 as depth, [n.id][:0] as ancestors {2}, n.parent is null as is_rooted
  from nodes n anti join nodes p on p.id = n.parent {3}
  union all
  select n.id {1}, p.root_id,
    case when p.depth < {7} then p.depth + 1 else error('a tree has at most {7} levels') end,
    case when p.is_rooted then list_append(p.ancestors, p.id) end {4}, p.is_rooted
  from walk p join nodes n on p.id = n.parent {3})
select n.id as {8} {5},
  case when p.is_rooted then p.root_id end as root_id,
  case when p.is_rooted then p.depth end as depth,
  case when p.is_rooted then p.ancestors end as ancestors {6},
  case p.is_rooted when true then 'ok' when false then 'orphan' else 'cycle' end as state
from nodes n left join walk p on p.id = n.id {3})";

// A `_shard` ends in its table's name, which the tables of one shard do not share.
constexpr const char* kHome = R"(regexp_replace(_shard, '\.("([^"]|"")*"|[^.]*)$', ''))";

[[noreturn]] void Refuse(const std::string& cause, const std::string& remedy) {
  throw Error(ErrorKind::kConfig, cause, remedy);
}

int Require(const Select::Table& table, const std::string& name) {
  const std::optional<int> column = table.columns.Find(name);
  if (!column)
    Refuse(std::format("{} has no column \"{}\"", table.name.ToString(), name),
           "Check its spelling.");
  return *column;
}

// The widest that the tables have for it.
Type TypeOf(std::span<const Select::Table> tables, const std::string& name) {
  std::optional<Type> widest;
  for (const Select::Table& table : tables) {
    const std::optional<int> column = table.columns.Find(name);
    if (!column) continue;
    const Type type = table.columns.fields[*column].type.Bare();
    if (!widest || widest->PromotesTo(type)) {
      widest = type;
    } else if (!type.PromotesTo(*widest)) {
      Refuse(std::format("\"{}\" is both {} and {}", name, widest->ToString(), type.ToString()),
             "Give it one type in all the tables, with `columns`.");
    }
  }
  if (!widest) Require(tables.front(), name);
  return widest.value();
}

class Planner {
 public:
  Planner(const TreeDefinition& definition, std::span<const Select::Table> tables)
      : definition_(definition),
        tables_(tables),
        by_shard_(std::ranges::all_of(tables, [](const Select::Table& table) {
          return table.view.empty() && table.columns.Find(kShardColumn);
        })) {}

  Tree Plan() const {
    const std::string& id = definition_.from.front().id;
    std::string own;
    std::string passed;
    std::string shown;
    for (const auto& [at, inherited] : std::views::enumerate(definition_.inherit)) {
      const auto& [name, how] = inherited;
      const std::string merged = how == kUnion
                                     ? std::format("list_sort(list_distinct(p.v{0} || n.v{0}))", at)
                                     : std::format("coalesce(n.v{0}, p.v{0})", at);
      own += std::format(", n.v{}", at);
      passed +=
          std::format(", case when p.is_rooted and not n.stops then {} else n.v{} end", merged, at);
      shown += std::format(", coalesce(p.v{0}, n.v{0}) as {1}", at, QuoteIdentifier(name));
    }
    return {std::format(kQuery, Nodes(), by_shard_ ? ", n.home" : "", own,
                        by_shard_ ? "and p.home = n.home" : "", passed,
                        by_shard_ ? ", n.home as _shard" : "", shown, Tree::kMaxDepth,
                        QuoteIdentifier(id)),
            by_shard_ ? std::vector<std::string>{id, kShardColumn} : std::vector{id}, Links()};
  }

 private:
  std::string Nodes() const {
    std::vector<std::string> selects;
    for (const auto& [table, from] : std::views::zip(tables_, definition_.from)) {
      const auto value = [&](const std::string& name, const Type& type) {
        return std::format("cast({} as {})",
                           table.columns.Find(name) ? QuoteIdentifier(name) : "null",
                           SqlType(type));
      };
      const std::string& stop_at = definition_.stop_at;
      if (!stop_at.empty() && TypeOf(tables_, stop_at).kind != TypeKind::kBoolean)
        Refuse(std::format("\"{}\" is not a boolean", stop_at),
               "Compute one in a table with `sql`.");
      std::string select = std::format("select {} as id, {} as parent, {} is true as stops",
                                       value(from.id, IdType()), value(from.parent, IdType()),
                                       value(stop_at, {TypeKind::kBoolean}));
      if (by_shard_) select += std::format(", {} as home", kHome);
      for (const auto& [at, inherited] : std::views::enumerate(definition_.inherit)) {
        const Type type = TypeOf(tables_, inherited.first);
        std::string own = value(inherited.first, type);
        if (inherited.second == kUnion)
          own = std::format("list_sort(list_distinct({}))",
                            type.kind == TypeKind::kList ? std::format("coalesce({}, [])", own)
                                                         : "[" + own + "]");
        select += std::format(", {} as v{}", own, at);
      }
      // Without that, a deleted row would go on granting.
      selects.push_back(
          std::format("{} from {}.{} {}", select, QuoteIdentifier(table.name.schema),
                      QuoteIdentifier(table.name.name),
                      table.columns.Find(kDeletedColumn) ? "where _deleted is not true" : ""));
    }
    return Joined(selects, " union all ");
  }

  // Whole numbers hash alike whatever their width, and other ids must be of one type.
  Type IdType() const {
    using enum TypeKind;
    std::optional<Type> widest;
    for (const auto& [table, from] : std::views::zip(tables_, definition_.from)) {
      for (const std::string& name : {from.id, from.parent.empty() ? from.id : from.parent}) {
        const Type& type = table.columns.fields[Require(table, name)].type;
        if (!widest || (widest->kind == kInt && type.kind == kLong)) widest = type;
        if (type.is_nested() || type.kind == kFloat || type.kind == kDouble ||
            (type != widest && (type.kind != kInt || widest->kind != kLong)))
          Refuse(std::format("\"{}\" of {} is {}", name, table.name.ToString(), type.ToString()),
                 "Give all ids and parents one type that is not a float, with `columns`.");
      }
    }
    return widest.value();
  }

  Key KeyOf(const Select::Table& table, const std::string& name) const {
    if (!by_shard_) return Key::Of({Require(table, name)});
    return {{Require(table, name), Require(table, kShardColumn)}, {QuoteIdentifier(name), kHome}};
  }

  Scope Links() const {
    const int count = static_cast<int>(tables_.size());
    Scope scope{.shown = by_shard_ ? std::vector{0, 1} : std::vector{0}};
    Scope::Port ids;
    Scope::Port parents;
    for (int input = 0; input < count; ++input) {
      const TreeDefinition::From& from = definition_.from[input];
      scope.nodes.push_back(input);
      ids.push_back({input, KeyOf(tables_[input], from.id)});
      if (!from.parent.empty()) parents.push_back({input, KeyOf(tables_[input], from.parent)});
    }
    scope.roots = {{ids}};
    scope.links = {{.from = parents, .to = ids, .repeats = true}};
    return scope;
  }

  const TreeDefinition& definition_;
  std::span<const Select::Table> tables_;
  bool by_shard_;
};

}  // namespace

Tree PlanTree(const TreeDefinition& definition, std::span<const Select::Table> tables) {
  return Planner(definition, tables).Plan();
}

}  // namespace headwater
