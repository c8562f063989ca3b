#include "derive/explanation.h"

#include <algorithm>
#include <format>
#include <ranges>
#include <regex>

#include "derive/gathering.h"

namespace headwater {
namespace {

std::vector<std::string> ValuesOf(const Key& key, const Schema& table) {
  static const std::regex qualified(R"re(system\.main\."([^"]*)")re");
  std::vector<std::string> values;
  values.reserve(key.formulas.size());
  for (const std::string& formula : key.formulas)
    values.push_back(std::regex_replace(formula, qualified, "$1"));
  if (!values.empty()) return values;
  return KeyFields({table.fields, key.columns}) | std::views::transform(&Field::name) |
         std::ranges::to<std::vector>();
}

std::string DescribeRoots(const Scope& scope, const std::vector<Select::Table>& tables) {
  std::vector<std::string> units;
  for (const Scope::Root& root : scope.roots) {
    for (const Scope::Term& term : root.port) {
      const Select::Table& table = tables[scope.nodes[term.node]];
      units.push_back(root.is_row
                          ? "one row of " + table.name.ToString()
                          : std::format("the rows of {} that agree in {}", table.name.ToString(),
                                        Joined(ValuesOf(term.key, table.columns))));
    }
  }
  return Joined(units, ", or ") + (scope.links.empty() ? "" : ", with the rows looked up");
}

void Advise(const DerivedSpec& spec, const Program& program, Explanation& explanation) {
  const Scope& scope = program.scope;
  std::vector<std::string>& advice = explanation.advice;
  if (!explanation.read_whole.empty()) {
    advice.push_back(std::format(
        "Each change of {} computes all of it. What bounds the work is an equality in each join "
        "and subquery, and keys in each GROUP BY and window. LIMIT, FULL JOIN, ROLLUP and NOT IN "
        "have no bound.{}",
        Joined(explanation.read_whole, " or "),
        spec.derivation.every ? "" : " `every` would do it less often."));
  }
  if (!program.adding && explanation.scope == "group") {
    advice.emplace_back(
        "A change reads its whole group. Counts, exact sums, minimums and maximums need not, if "
        "they are selected as they are, beside all the group's keys and with no HAVING. Do the "
        "rest in a second table.");
  }
  if (!program.adding && !program.keeping && !scope.roots.empty() && scope.shown.empty()) {
    advice.push_back(std::format(
        "Its columns do not tell which scope a row is of, so when one changes, {}. Selecting the "
        "input's key, or the group's, saves that.",
        program.unstable.empty() ? "it is also computed as it was" : "all are computed"));
  }
  for (std::string_view function : program.unstable) {
    if (function.starts_with(TextFunction::kPrefix))
      function.remove_prefix(TextFunction::kPrefix.size());
    advice.push_back(
        std::format("{}() gives a row the value of the time when it was computed.", function));
  }
  if (!program.slicing)
    advice.emplace_back(
        "A backfill is one piece, and holds back changes meanwhile. It would go by an input's "
        "event time or whole-number key, if that were selected and told the scope.");
}

}  // namespace

Explanation Explanation::Of(const DerivedSpec& spec, const Program& program) {
  const std::vector<Select::Table>& tables = program.select.tables;
  const Scope& scope = program.followed();
  Explanation explanation{.adds = program.adding.has_value()};
  if (spec.derivation.tree) {
    explanation.scope = "tree";
    explanation.summary = "a node, with those below it";
  } else if (scope.roots.empty()) {
    explanation.scope = "table";
    explanation.summary = "the whole table";
  } else {
    explanation.scope = !explanation.adds && std::ranges::all_of(scope.roots, &Scope::Root::is_row)
                            ? "row"
                            : "group";
    explanation.summary = DescribeRoots(scope, tables) +
                          (explanation.adds ? ", added to or taken from its totals" : "");
  }
  for (const Select::Table& table : tables) explanation.inputs.push_back(table.name.ToString());
  for (const int input : scope.whole) {
    if (!program.keeping) explanation.read_whole.push_back(explanation.inputs[input]);
  }
  for (const auto& [input, key] : IndexesOf(program))
    explanation.indexes.push_back(
        {explanation.inputs[input], ValuesOf(key, tables[input].columns)});
  Advise(spec, program, explanation);
  return explanation;
}

}  // namespace headwater
