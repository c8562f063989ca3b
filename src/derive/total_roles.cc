#include "derive/total_roles.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

namespace headwater {
namespace {

using nlohmann::json;
using Role = Totals::Role;

struct Column {
  std::optional<Role> role;
  size_t key = 0;
};

// The digits after the point, of a type that holds exact numbers.
std::optional<int> ScaleOf(const json& type) {
  const std::string id = type.at("id");
  if (id == "DECIMAL") return type.at("type_info").value("scale", 0);
  return id == "INTEGER" || id == "BIGINT" || id == "HUGEINT" ? std::optional(0) : std::nullopt;
}

std::optional<Role> RoleOf(const json& aggregate) {
  const std::string name = aggregate.at("name");
  const json& type = aggregate.at("return_type");
  if (aggregate.at("aggregate_type") != "NON_DISTINCT") return std::nullopt;
  if (name == "count_star") return aggregate.contains("filter") ? Role::kCount : Role::kCountOfRows;
  if (name == "count") return Role::kCount;
  if (name == "sum" && ScaleOf(type)) return Role::kSum;
  // With a second argument they give a list, and an enum is not ordered like its text.
  const json& operands = ListAt(aggregate, "children");
  const bool is_ordered = operands.size() == 1 && (!type.contains("type_info") || ScaleOf(type));
  if ((name == "min" || name == "max") && is_ordered)
    return name == "min" ? Role::kMin : Role::kMax;
  return std::nullopt;
}

Column Project(const json& expression, const std::vector<Column>& below) {
  if (expression.at("type") == "BOUND_REF") return below.at(expression.at("index"));
  const Formula formula = Formula::Read(expression);
  if (formula.is_known() && std::ranges::all_of(formula.columns(), [&](int column) {
        return below.at(column).role == Role::kKey || below.at(column).role == Role::kOfKeys;
      }))
    return {Role::kOfKeys};
  if (expression.at("type") != "OPERATOR_CAST" || expression.at("try_cast") == true) return {};
  const json& operand = expression.at("child");
  const std::optional<int> scale = ScaleOf(operand.value("return_type", json{{"id", ""}}));
  return scale && ScaleOf(expression.at("return_type")) >= scale ? Project(operand, below)
                                                                 : Column();
}

std::optional<std::vector<Column>> ColumnsOf(const json& node, const json*& aggregate) {
  const std::string type = node.at("type");
  if (type == "LOGICAL_ORDER_BY" || type == "LOGICAL_MATERIALIZED_CTE")
    return ColumnsOf(node.at("children").back(), aggregate);
  std::vector<Column> columns;
  if (type == "LOGICAL_PROJECTION") {
    const auto below = ColumnsOf(node.at("children").back(), aggregate);
    if (!below) return std::nullopt;
    for (const json& expression : node.at("expressions"))
      columns.push_back(Project(expression, *below));
    return columns;
  }
  if (type != "LOGICAL_AGGREGATE_AND_GROUP_BY" || ListAt(node, "grouping_sets").size() > 1 ||
      node.contains("grouping_functions"))
    return std::nullopt;
  aggregate = &node;
  for (const json& key : ListAt(node, "groups")) {
    if (!IsHashedAsCompared(key)) return std::nullopt;
    columns.push_back({Role::kKey, columns.size()});
  }
  for (const json& value : ListAt(node, "expressions")) columns.push_back({RoleOf(value)});
  return columns;
}

}  // namespace

std::optional<TotalRoles> FindTotalRoles(const json& plan) {
  TotalRoles found;
  const auto columns = ColumnsOf(plan, found.aggregate);
  if (!columns) return std::nullopt;
  std::set<size_t> keys;
  for (const Column& column : *columns) {
    if (!column.role) return std::nullopt;
    found.roles.push_back(*column.role);
    if (column.role == Role::kKey) keys.insert(column.key);
  }
  return keys.size() == ListAt(*found.aggregate, "groups").size() ? std::optional(found)
                                                                  : std::nullopt;
}

}  // namespace headwater
