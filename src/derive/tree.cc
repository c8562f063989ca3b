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

// A `_shard` ends in its table's name, which the tables of one shard do not share.
constexpr const char* kHome = R"(regexp_replace(_shard, '\.("([^"]|"")*"|[^.]*)$', ''))";

[[noreturn]] void Refuse(const std::string& cause, const std::string& remedy) {
  throw Error(ErrorKind::kConfig, cause, remedy);
}

// As SQL would, whatever the case.
std::optional<int> Find(const Select::Table& table, const std::string& name) {
  for (const auto& [at, field] : std::views::enumerate(table.columns.fields)) {
    if (FoldCase(field.name) == FoldCase(name)) return at;
  }
  return std::nullopt;
}

int Require(const Select::Table& table, const std::string& name,
            const std::string& remedy = "Check its spelling.") {
  const std::optional<int> column = Find(table, name);
  if (!column) Refuse(std::format("{} has no column \"{}\"", table.name.ToString(), name), remedy);
  return *column;
}

// The widest that the tables have for it.
Type TypeOf(std::span<const Select::Table> tables, const std::string& name) {
  std::optional<Type> widest;
  for (const Select::Table& table : tables) {
    const std::optional<int> column = Find(table, name);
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

// Whether ids are distinct only within a shard.
bool GoesByShard(std::span<const Select::Table> tables) {
  const auto is_local = [](const Select::Table& table) {
    return table.view.empty() && table.columns.Find(kShardColumn);
  };
  const auto local = std::ranges::find_if(tables, is_local);
  const auto global = std::ranges::find_if_not(tables, is_local);
  if (local != tables.end() && global != tables.end())
    Refuse(std::format("the ids of {} may repeat in its shards, and {} has no such shards",
                       local->name.ToString(), global->name.ToString()),
           "If they do not repeat, give it `unique_across_shards: true`.");
  return local != tables.end();
}

class Planner {
 public:
  Planner(const TreeDefinition& definition, std::span<const Select::Table> tables)
      : definition_(definition), tables_(tables), by_shard_(GoesByShard(tables)) {}

  Tree Plan() const {
    const std::string& id = definition_.from.front().id;
    std::vector<Field> fields = {{id, IdType()},
                                 {"root_id", IdType()},
                                 {"depth", {TypeKind::kInt}},
                                 {"ancestors", Type::List(IdType())}};
    if (by_shard_) fields.insert(fields.begin() + 1, {kShardColumn});
    for (const auto& [name, how] : definition_.inherit) {
      const Type type = TypeOf(tables_, name);
      fields.push_back(
          {name, how == kUnion && type.kind != TypeKind::kList ? Type::List(type) : type});
    }
    fields.push_back({"state"});
    return {Nodes(),
            {fields},
            by_shard_ ? std::vector<std::string>{id, kShardColumn} : std::vector{id},
            Links()};
  }

 private:
  std::string Nodes() const {
    std::vector<std::string> selects;
    for (const auto& [table, from] : std::views::zip(tables_, definition_.from)) {
      const auto value = [&](const std::string& name, const Type& type) {
        return std::format("cast({} as {})", Find(table, name) ? QuoteIdentifier(name) : "null",
                           SqlType(type));
      };
      const std::string stop_at = from.parent.empty() ? "" : from.stop_at;
      const char* const remedy = "If none of its rows stops, give its entry `stop_at: null`.";
      if (!stop_at.empty() &&
          table.columns.fields[Require(table, stop_at, remedy)].type.kind != TypeKind::kBoolean)
        Refuse(std::format("\"{}\" is not a boolean", stop_at),
               "Compute one in a table with `sql`.");
      std::string select =
          std::format("select {} as id, {} as home, {} as parent, {} is true as stops",
                      value(from.id, IdType()), by_shard_ ? kHome : "true",
                      value(from.parent, IdType()), value(stop_at, {TypeKind::kBoolean}));
      for (const auto& [at, inherited] : std::views::enumerate(definition_.inherit)) {
        const Type type = TypeOf(tables_, inherited.first);
        std::string own = value(inherited.first, type);
        if (inherited.second == kUnion && type.kind != TypeKind::kList)
          own = std::format("if({0} is null, null, [{0}])", own);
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
      scope.traced[0].push_back({input, Key::Of({Require(tables_[input], from.id)})});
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
