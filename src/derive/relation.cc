#include "derive/relation.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "derive/total_roles.h"
#include "sql/references.h"

namespace headwater {
namespace {

using nlohmann::json;
using Kind = Relation::Kind;
using Equality = Relation::Equality;
using Names = std::set<std::string>;

std::vector<Formula> PlainColumns(size_t count, int first = 0) {
  return std::views::iota(first, first + static_cast<int>(count)) |
         std::views::transform(Formula::Column) | std::ranges::to<std::vector>();
}

int NextColumn(const Relation& join) {
  if (join.parts.empty()) return 0;
  return join.parts.back().first_column +
         static_cast<int>(join.parts.back().relation->columns.size());
}

// Returns the new part's columns.
std::vector<Formula> AddPart(Relation& whole, Relation part, bool is_attached = false) {
  const int first = NextColumn(whole);
  const size_t width = part.columns.size();
  whole.inputs.insert(part.inputs.begin(), part.inputs.end());
  whole.parts.push_back({std::make_shared<Relation>(std::move(part)), first, is_attached});
  return PlainColumns(width, first);
}

Relation Around(Kind kind, Relation part) {
  Relation whole{kind};
  whole.columns = AddPart(whole, std::move(part));
  return whole;
}

Relation AsJoin(Relation relation) {
  return relation.kind == Kind::kJoin ? std::move(relation)
                                      : Around(Kind::kJoin, std::move(relation));
}

// Returns the other's columns.
std::vector<Formula> Merge(Relation& join, Relation other) {
  const int shift = NextColumn(join);
  for (Equality& equality : other.equalities) {
    if (equality.attaches) *equality.attaches += join.parts.size();
    join.equalities.push_back({equality.left.Shifted(shift), equality.right.Shifted(shift),
                               equality.matches_nulls, equality.attaches});
  }
  for (const Relation::Part& part : other.parts) AddPart(join, *part.relation, part.is_attached);
  for (Formula& column : other.columns) column = column.Shifted(shift);
  return other.columns;
}

std::optional<Equality> ReadEquality(const json& comparison, const std::string& type,
                                     std::span<const Formula> left,
                                     std::span<const Formula> right) {
  if (type != "COMPARE_EQUAL" && type != "COMPARE_NOT_DISTINCT_FROM") return std::nullopt;
  return Equality{Formula::ReadKey(comparison.at("left")).Over(left).AsKey(),
                  Formula::ReadKey(comparison.at("right")).Over(right).AsKey(),
                  type != "COMPARE_EQUAL"};
}

// Those that hold wherever the condition does.
std::vector<Equality> Implied(const json& condition, std::span<const Formula> columns) {
  const std::string type = condition.at("type");
  if (auto equality = ReadEquality(condition, type, columns, columns))
    return {*std::move(equality)};
  if (type != "CONJUNCTION_AND" && type != "CONJUNCTION_OR") return {};
  std::vector<Equality> all = Implied(condition.at("children").front(), columns);
  for (const json& child : condition.at("children") | std::views::drop(1)) {
    const std::vector<Equality> more = Implied(child, columns);
    if (type == "CONJUNCTION_AND") {
      all.insert(all.end(), more.begin(), more.end());
    } else {
      std::erase_if(all, [&](const Equality& one) { return !std::ranges::contains(more, one); });
    }
  }
  return all;
}

class PlanReader {
 public:
  PlanReader(const std::vector<TableName>& inputs, Plan& plan) : inputs_(inputs), plan_(plan) {}

  // It has met an operator that it does not know.
  bool is_lost() const { return is_lost_; }

  // `needed` are the node's columns that a filter above it requires to be true.
  Relation Read(const json& node, const std::set<int>& needed = {}) {
    Relation relation = ReadAny(node, needed);
    if (!relation.inputs.empty()) return relation;
    return {Kind::kConstant, std::vector<Formula>(relation.columns.size())};
  }

 private:
  Relation ReadAny(const json& node, const std::set<int>& needed) {
    const std::string type =
        node.at("type").get<std::string>().substr(std::string_view("LOGICAL_").size());
    const json& children = ListAt(node, "children");
    if (type == "GET") return ReadGet(node);
    if (type == "FILTER") return ReadFilter(node);
    if (type == "PROJECTION" || type == "UNNEST") return ReadProjection(node, type == "UNNEST");
    if (type == "CROSS_PRODUCT" ||
        Names{"COMPARISON_JOIN", "ANY_JOIN", "DELIM_JOIN", "ASOF_JOIN"}.contains(type))
      return ReadJoin(node, type, needed);
    if (type == "AGGREGATE_AND_GROUP_BY") return ReadAggregate(node);
    if (type == "WINDOW") return ReadWindow(node);
    if (type == "DISTINCT") return Grouped(Read(children.at(0)), node.at("distinct_targets"));
    if (Names{"UNION", "EXCEPT", "INTERSECT"}.contains(type)) return ReadSetOperation(node, type);
    if (type == "ORDER_BY") return Read(children.at(0));
    if (type == "MATERIALIZED_CTE") {
      named_[node.at("table_index")] = Read(children.at(0));
      return Read(children.at(1));
    }
    if (type == "CTE_REF" && named_.contains(node.at("cte_index"))) {
      const Relation& named = named_.at(node.at("cte_index"));
      is_lost_ |= named.columns.size() != node.at("chunk_types").size();
      return named;
    }
    if (type == "DUMMY_SCAN") return {.columns = std::vector<Formula>(1)};
    if (type == "EXPRESSION_GET") return Other(node, node.at("expr_types").size());
    if (node.contains("chunk_types")) return Other(node, node.at("chunk_types").size());
    if (type == "RECURSIVE_CTE") return Other(node, node.at("column_count"));
    if (type == "LIMIT" || type == "SAMPLE") {
      Relation limited = Around(Kind::kOther, Read(children.at(0)));
      std::ranges::fill(limited.columns, Formula());
      return limited;
    }
    // With no width to go by, no column's number can be trusted.
    is_lost_ = true;
    return Other(node, 0);
  }

  Relation Other(const json& node, size_t width) {
    Relation other{.columns = std::vector<Formula>(width)};
    for (const json& child : ListAt(node, "children")) AddPart(other, Read(child));
    return other;
  }

  Relation ReadGet(const json& node) {
    const json& indexes = ListAt(node, "column_indexes");
    const size_t width =
        std::max<size_t>(indexes.size(), 1) + ListAt(node, "projected_input").size();
    const json table = node.value("function_data", json::object());
    const auto found = std::ranges::find(
        inputs_, Folded({table.value("schema", ""), table.value("table", "")}), Folded);
    if (found == inputs_.end()) return Other(node, width);
    const int input = static_cast<int>(found - inputs_.begin());
    Relation rows{Kind::kInput, std::vector<Formula>(width), {}, {input}};
    for (size_t at = 0; at < indexes.size(); ++at) {
      const uint64_t column = indexes[at].at("index");
      if (column >= node.at("names").size()) continue;
      rows.columns[at] = Formula::Column(static_cast<int>(column));
      plan_.used.at(input).insert(static_cast<int>(column));
    }
    return rows;
  }

  Relation ReadFilter(const json& node) {
    std::set<int> needed;
    for (const json& condition : ListAt(node, "expressions")) {
      if (condition.at("type") == "BOUND_REF") needed.insert(condition.at("index").get<int>());
    }
    Relation join = AsJoin(Read(node.at("children").at(0), needed));
    for (const json& condition : ListAt(node, "expressions")) {
      std::ranges::move(Implied(condition, join.columns), std::back_inserter(join.equalities));
      plan_.sieves.merge(join.SourcesOf(Formula::Read(condition).Over(join.columns)));
    }
    return join;
  }

  Relation ReadProjection(const json& node, bool unnests) {
    Relation join = AsJoin(Read(node.at("children").at(0)));
    std::vector<Formula> columns = unnests ? join.columns : std::vector<Formula>();
    for (const json& expression : node.at("expressions")) {
      columns.push_back(Formula::Read(expression).Over(join.columns));
      if (unnests) plan_.sieves.merge(join.SourcesOf(columns.back()));
    }
    join.columns = std::move(columns);
    return join;
  }

  Relation ReadJoin(const json& node, const std::string& type, const std::set<int>& needed) {
    const std::string how = node.value("join_type", "INNER");
    const json& children = node.at("children");
    Relation join = AsJoin(Read(children.at(0), needed));
    Relation other = Read(children.at(1));
    const bool is_inner = how == "INNER" && type != "DELIM_JOIN" && type != "ASOF_JOIN";
    const size_t width = how == "MARK"                    ? 1
                         : how == "SEMI" || how == "ANTI" ? 0
                                                          : other.columns.size();
    if (!Names{"INNER", "LEFT", "SINGLE", "MARK", "SEMI", "ANTI"}.contains(how)) {
      is_lost_ |= how != "OUTER" && how != "FULL" && how != "RIGHT";
      Relation both{.columns = std::vector<Formula>(join.columns.size() + width)};
      AddPart(both, std::move(join));
      AddPart(both, std::move(other));
      return both;
    }

    if (!Names{"LEFT", "SINGLE", "MARK"}.contains(how)) {
      plan_.sieves.insert(join.inputs.begin(), join.inputs.end());
      plan_.sieves.insert(other.inputs.begin(), other.inputs.end());
    }
    std::vector<Formula> right =
        is_inner ? Merge(join, AsJoin(std::move(other))) : AddPart(join, std::move(other), true);
    std::vector<Equality> equalities;
    for (const json& condition : ListAt(node, "conditions")) {
      if (auto equality = ReadEquality(condition, condition.at("comparison"), join.columns, right))
        equalities.push_back(*std::move(equality));
    }
    if (node.contains("condition")) {
      std::vector<Formula> both = join.columns;
      both.insert(both.end(), right.begin(), right.end());
      equalities = Implied(node.at("condition"), both);
    }
    // Whether `x in (...)` is false or null depends on rows that do not match.
    if (how == "MARK" && !needed.contains(static_cast<int>(join.columns.size())))
      std::erase_if(equalities, [](const Equality& equality) { return !equality.matches_nulls; });
    for (Equality& equality : equalities) {
      if (!is_inner) equality.attaches = join.parts.size() - 1;
      if (!is_inner && join.PartOf(equality.right) != equality.attaches)
        std::swap(equality.left, equality.right);
      join.equalities.push_back(std::move(equality));
    }
    if (how == "MARK") right = {Formula::Unknown({Formula::kOutside})};
    join.columns.insert(join.columns.end(), right.begin(), right.begin() + static_cast<int>(width));
    return join;
  }

  static Relation Grouped(Relation rows, const json& keys) {
    Relation groups = Around(Kind::kGroups, std::move(rows));
    for (const json& key : keys) groups.keys.push_back(Formula::ReadKey(key));
    return groups;
  }

  Relation ReadAggregate(const json& node) {
    Relation groups = Grouped(Read(node.at("children").at(0)), ListAt(node, "groups"));
    if (ListAt(node, "grouping_sets").size() > 1) std::ranges::fill(groups.keys, Formula());
    groups.columns = groups.keys;
    groups.columns.resize(groups.keys.size() + ListAt(node, "expressions").size() +
                          ListAt(node, "grouping_functions").size());
    return groups;
  }

  Relation ReadWindow(const json& node) {
    const json& windows = node.at("expressions");
    Relation rows = Read(node.at("children").at(0));
    // DuckDB numbers the rows to the left of a lateral join, only to tell them apart.
    const bool is_numbering = windows.size() == 1 &&
                              windows[0].value("alias", "") == "delim_index" &&
                              windows[0].at("query_location") == UINT64_MAX;
    Relation result = is_numbering ? AsJoin(std::move(rows))
                                   : Grouped(std::move(rows), ListAt(windows[0], "partitions"));
    for (const json& window : windows) {
      const std::vector<Formula> own = Grouped({}, ListAt(window, "partitions")).keys;
      std::erase_if(result.keys,
                    [&](const Formula& key) { return !std::ranges::contains(own, key); });
    }
    result.columns.resize(result.columns.size() + windows.size());
    return result;
  }

  // DuckDB puts a DISTINCT above those that need one. EXCEPT ALL and INTERSECT ALL have none.
  Relation ReadSetOperation(const json& node, const std::string& type) {
    Relation all = Other(node, node.at("column_count"));
    if (type != "UNION" && node.at("setop_all") == true) return all;
    all.kind = Kind::kUnion;
    all.columns = PlainColumns(all.columns.size());
    return all;
  }

  const std::vector<TableName>& inputs_;
  Plan& plan_;
  std::map<int64_t, Relation> named_;
  bool is_lost_ = false;
};

// Notes the unstable functions, and takes out the places in the text.
void Distil(json& node, std::set<std::string>& unstable) {
  if (!node.is_structured()) return;
  if (node.is_object()) {
    node.erase("query_location");
    // A scalar subquery calls `error` if it has several rows.
    if (node.value("expression_class", "") == "BOUND_FUNCTION" && node.at("name") != "error" &&
        IsUnstable(node.at("name")))
      unstable.insert(node.at("name").get<std::string>());
  }
  for (json& child : node) Distil(child, unstable);
}

}  // namespace

std::optional<size_t> Relation::PartOf(const Formula& formula) const {
  const std::set<int> own = formula.columns();
  if (own.empty()) return std::nullopt;
  for (size_t at = parts.size(); at-- > 0;) {
    if (parts[at].first_column <= *own.rbegin())
      return parts[at].first_column <= *own.begin() ? std::optional(at) : std::nullopt;
  }
  return std::nullopt;
}

std::set<int> Relation::SourcesOf(const Formula& formula) const {
  if (kind != Kind::kJoin && kind != Kind::kUnion) return inputs;
  std::set<int> sources;
  for (const int column : formula.mentions()) {
    if (column == Formula::kOutside) sources.insert(column);
    for (const Part& part : parts) {
      const Relation& own = *part.relation;
      const int at = kind == Kind::kUnion ? column : column - part.first_column;
      if (at < 0 || at >= std::ssize(own.columns)) continue;
      sources.merge(part.is_attached ? std::set{Formula::kOutside}
                                     : own.SourcesOf(own.columns[at]));
    }
  }
  return sources;
}

Plan Plan::Read(const BoundSelect& bound) {
  json whole = json::parse(bound.plan, nullptr, /*allow_exceptions=*/false);
  Plan plan{.used = std::vector<std::set<int>>(bound.tables.size())};
  if (!whole.contains("plans")) return plan;
  const json& root = whole.at("plans").at(0);
  PlanReader reader(bound.tables, plan);
  Relation result = reader.Read(root);
  if (const std::optional<TotalRoles> found = FindTotalRoles(root)) {
    plan.totals = {found->roles,
                   std::make_shared<Relation>(reader.Read(found->aggregate->at("children").at(0)))};
  }
  if (reader.is_lost()) {
    plan.totals.reset();
  } else {
    plan.result = std::make_shared<Relation>(std::move(result));
  }
  Distil(whole, plan.unstable);
  plan.essence = whole.dump();
  return plan;
}

}  // namespace headwater
