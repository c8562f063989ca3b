#include "pipeline/lineage.h"

#include <algorithm>
#include <format>
#include <optional>
#include <ranges>

#include "pipeline/specs.h"
#include "pipeline/suggestion.h"
#include "sql/references.h"

namespace headwater {
namespace {

[[noreturn]] void Refuse(const TableConfig& table, const std::string& cause,
                         const std::string& remedy) {
  throw Error(ErrorKind::kConfig, cause, remedy).About(table.derivation.value().sql.place);
}

// A family may yet make it.
std::optional<TableConfig> FindInput(const Config& config, const TableName& name) {
  for (const TableConfig& table : config.tables) {
    if (Folded(table.name) == Folded(name)) return table;
  }
  for (const FamilyConfig& family : config.families) {
    if (!family.name.Matches(name)) continue;
    TableConfig member = family.table;
    member.name = name;
    return member;
  }
  return std::nullopt;
}

std::vector<TableConfig> FindInputs(const Config& config, const TableConfig& table,
                                    TableNamer& namer) {
  const Derivation& derivation = table.derivation.value();
  const auto names = derivation.tree
                         ? derivation.tree->from |
                               std::views::transform(&TreeDefinition::From::table) |
                               std::ranges::to<std::vector>()
                         : namer.TablesOf(derivation.sql) | std::ranges::to<std::vector>();
  std::vector<TableConfig> inputs;
  for (const TableName& name : names) {
    if (std::optional<TableConfig> input = FindInput(config, name)) {
      inputs.push_back(*std::move(input));
    } else if (name.schema != "main" || derivation.tree) {
      const auto known = config.tables |
                         std::views::transform([](const auto& one) { return one.name.ToString(); });
      Refuse(table, "the config has no table " + name.ToString(),
             SuggestNearest(name.ToString(), known | std::ranges::to<std::vector>()));
    }
  }
  if (inputs.empty())
    Refuse(table, "it reads no table of the config",
           "Name each with its schema, as in raw.orders.");
  return inputs;
}

}  // namespace

Lineage::Lineage(const Config& given) {
  if (std::ranges::none_of(given.tables,
                           [](const auto& table) { return table.derivation.has_value(); }))
    return;
  const Config config = WithFamilyTables(given);
  TableNamer namer(config.functions);
  for (const TableConfig& table : config.tables) {
    if (!table.derivation) continue;
    Node& node = nodes_.try_emplace(table.name, table).first->second;
    for (const TableConfig& input : FindInputs(config, table, namer)) {
      node.inputs.push_back(input.name);
      nodes_.try_emplace(input.name, input);
    }
  }
  std::vector<TableName> path;
  for (const TableConfig& table : config.tables) {
    if (table.derivation) Rank(table.name, path);
  }
}

void Lineage::Rank(const TableName& name, std::vector<TableName>& path) {
  Node& node = nodes_.at(name);
  if (node.inputs.empty() || node.rank > 0) return;
  if (const auto first = std::ranges::find(path, name); first != path.end()) {
    std::string cycle;
    for (const TableName& step : std::ranges::subrange(first, path.end()))
      cycle += step.ToString() + " reads ";
    Refuse(node.table, std::format("the tables form a cycle: {}{}", cycle, name.ToString()),
           "Have one of them read the table that the others come of.");
  }
  path.push_back(name);
  int highest = 0;
  for (const TableName& input : node.inputs) {
    Rank(input, path);
    highest = std::max(highest, RankOf(input));
  }
  path.pop_back();
  node.rank = highest + 1;
  derived_.push_back(name);
}

std::vector<TableName> Lineage::Below(const TableName& name) const {
  std::vector<TableName> below;
  for (const TableName& table : derived_) {
    if (std::ranges::any_of(InputsOf(table), [&](const TableName& input) {
          return input == name || std::ranges::contains(below, input);
        }))
      below.push_back(table);
  }
  return below;
}

bool Lineage::HasWatermark(const TableConfig& table) const {
  if (table.derivation)
    return std::ranges::any_of(InputsOf(table.name),
                               [this](const auto& input) { return HasWatermark(Find(input)); });
  const std::optional<MessagesConfig>& messages = table.messages;
  return messages ? !messages->event_time.empty() || messages->subscription.format.is_debezium()
                  : !table.source.empty();
}

}  // namespace headwater
