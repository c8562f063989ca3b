#include "derive/scope.h"

#include <algorithm>
#include <format>
#include <map>
#include <ranges>
#include <tuple>
#include <utility>

#include "model/table_name.h"

namespace headwater {
namespace {

using Kind = Relation::Kind;
using Shape = Formula::Shape;
using Formulas = std::vector<Formula>;

// A relation as it has been reached: the node of an input, or those of its parts.
struct Visit {
  const Relation* relation = nullptr;  // Null if it has not been.
  int node = -1;
  std::vector<Visit> parts;
};

// Rows are either sought by some values, or have values that others are sought by.
enum class Way { kIn, kOut };

// A formula, moved into the part whose columns it is of.
struct Step {
  size_t part;
  Formula formula;
};

// A subquery sees the outer query's values as constants. They stand for what they are to equal.
Formula Resolved(const Relation& join, const Formula& formula, Way way) {
  const std::optional<size_t> own = join.PartOf(formula);
  if (!own || join.parts[*own].relation->kind != Kind::kConstant) return formula;
  const bool has_rows = std::ranges::any_of(join.parts, [](const Relation::Part& part) {
    return !part.is_attached && !part.relation->inputs.empty();
  });
  for (const Relation::Equality& equality : join.equalities) {
    if (equality.left != formula && equality.right != formula) continue;
    const Formula& other = equality.left == formula ? equality.right : equality.left;
    const std::optional<size_t> at = join.PartOf(other);
    if (!at || join.parts[*at].relation->inputs.empty()) continue;
    if (equality.attaches ? equality.attaches == at && !has_rows && way == Way::kIn
                          : !join.parts[*at].is_attached)
      return other;
  }
  return formula;
}

Step Into(const Relation& join, size_t part, const Formula& formula) {
  return {part, formula.Shifted(-join.parts[part].first_column)};
}

// For a formula over the columns of the relation itself. An input gives none.
std::optional<std::vector<Step>> Descend(const Relation& relation, const Formula& outer, Way way) {
  const Formula formula = outer.Over(relation.columns).AsKey();
  if (formula.columns().empty()) return std::nullopt;
  std::vector<Step> steps;
  if (relation.kind == Kind::kGroups) {
    steps.push_back({0, formula});
  } else if (relation.kind == Kind::kUnion) {
    for (size_t part = 0; part < relation.parts.size(); ++part) {
      const bool is_constant = relation.parts[part].relation->inputs.empty();
      if (is_constant && way == Way::kOut) return std::nullopt;
      if (!is_constant) steps.push_back({part, formula});
    }
  } else if (relation.kind == Kind::kJoin) {
    const Formula resolved = Resolved(relation, formula, way);
    const std::optional<size_t> part = relation.PartOf(resolved);
    if (!part || (relation.parts[*part].is_attached && resolved == formula &&
                  (way == Way::kIn || formula.shape() > Shape::kRounding)))
      return std::nullopt;
    steps.push_back(Into(relation, *part, resolved));
  } else if (relation.kind != Kind::kInput) {
    return std::nullopt;
  }
  return steps;
}

// Names the inputs' rows that a formula is computed from. Those of one origin can be used together.
std::optional<std::string> OriginOf(const Relation& relation, const Formula& formula, Way way) {
  const auto steps = Descend(relation, formula, way);
  if (!steps) return std::nullopt;
  std::string origin;
  for (const auto& [part, inner] : *steps) {
    const auto rest = OriginOf(*relation.parts[part].relation, inner, way);
    if (!rest) return std::nullopt;
    origin += std::format("{}({})", part, *rest);
  }
  return origin;
}

// Whether rows may be missing on the way, so that the formula is null with no row behind it.
bool MayLackRows(const Relation& relation, const Formula& formula) {
  return !OriginOf(relation, formula, Way::kIn);
}

// The formulas, which have one origin, for each part that they lead into.
std::map<size_t, Formulas> DescendAll(const Relation& relation, const Formulas& formulas, Way way) {
  std::map<size_t, Formulas> parts;
  for (const Formula& formula : formulas) {
    for (Step& step : Descend(relation, formula, way).value_or(std::vector<Step>()))
      parts[step.part].push_back(std::move(step.formula));
  }
  return parts;
}

class Finder {
 public:
  explicit Finder(std::span<const Schema> inputs) : inputs_(inputs) {}

  Scope Find(const Relation& relation) && {
    const Visit visit = Root(relation);
    if (scope_.roots.size() == 1) Trace(visit);
    std::set<int> roots;
    for (const Scope::Root& root : scope_.roots) {
      for (const Scope::Term& term : root.port) roots.insert(term.node);
    }
    scope_.is_closed = !scope_.has_other_rows && std::ranges::all_of(roots, [this](int node) {
      return std::ranges::count(scope_.nodes, scope_.nodes[node]) == 1;
    });
    // Reading any root in whole would compute all of its scopes.
    if (roots.empty() || std::ranges::any_of(roots, [this](int node) {
          return scope_.whole.contains(scope_.nodes[node]);
        }))
      return {.whole = relation.inputs};
    return std::move(scope_);
  }

  // Reaches all the rows that bear on those of the relation which have given values. The formulas
  // have one origin.
  Visit Enter(const Relation& relation, const Formulas& formulas) {
    Visit visit = Begin(relation);
    for (const auto& [part, inner] : DescendAll(relation, formulas, Way::kIn)) {
      visit.parts[part] = Enter(*relation.parts[part].relation, inner);
      scope_.has_other_rows |= relation.parts[part].is_attached;
    }
    if (relation.kind == Kind::kJoin) Spread(visit);
    if (relation.kind == Kind::kGroups && !AreOfKeys(relation, formulas)) {
      const Relation& rows = *relation.parts[0].relation;
      std::vector<Pair> pairs;
      pairs.reserve(relation.keys.size());
      for (const Formula& key : relation.keys)
        pairs.push_back({visit.parts.data(), key, key, true});
      if (const std::optional<Choice> choice = Choose(pairs, rows)) {
        Follow(*choice, rows);
      } else {
        ReadWhole(rows);
      }
    }
    return visit;
  }

  // Nothing if they are of rows that have not been reached.
  std::optional<Scope::Port> Terms(const Visit& visit, const Formulas& formulas, Way way) const {
    if (visit.relation == nullptr) return std::nullopt;
    if (visit.node >= 0) return Scope::Port{{visit.node, KeyOf(*visit.relation, formulas)}};
    Scope::Port port;
    for (const auto& [part, inner] : DescendAll(*visit.relation, formulas, way)) {
      const auto more = Terms(visit.parts[part], inner, way);
      if (!more) return std::nullopt;
      port.insert(port.end(), more->begin(), more->end());
    }
    return port;
  }

 private:
  // Values of rows that have been reached, and those of other rows that are to equal them.
  struct Pair {
    const Visit* source;
    Formula from;
    Formula to;
    bool matches_nulls;
  };

  struct Choice {
    Scope::Link link;
    Formulas to;
    std::tuple<bool, bool, size_t> merit;
  };

  Visit Begin(const Relation& relation) {
    Visit visit{&relation, -1, std::vector<Visit>(relation.parts.size())};
    scope_.has_other_rows |= std::ranges::any_of(relation.parts, [&](const Relation::Part& part) {
      return relation.kind == Kind::kUnion && part.relation->inputs.empty();
    });
    if (relation.kind != Kind::kInput) return visit;
    visit.node = static_cast<int>(scope_.nodes.size());
    scope_.nodes.push_back(*relation.inputs.begin());
    return visit;
  }

  void ReadWhole(const Relation& relation) {
    scope_.whole.insert(relation.inputs.begin(), relation.inputs.end());
  }

  Key KeyOf(const Relation& input, const Formulas& formulas) const {
    std::vector<std::string> names;
    for (const Field& field : inputs_[*input.inputs.begin()].fields)
      names.push_back(QuoteIdentifier(field.name));
    Key plain;
    Key computed;
    std::set<int> columns;
    for (const Formula& outer : formulas) {
      const Formula formula = outer.Over(input.columns).AsKey();
      if (const std::optional<int> column = formula.column()) plain.columns.push_back(*column);
      columns.merge(formula.columns());
      computed.formulas.push_back(formula.Sql(names));
    }
    computed.columns.assign(columns.begin(), columns.end());
    return plain.columns.size() == formulas.size() ? plain : computed;
  }

  // Whether all the rows of a group agree in them.
  static bool AreOfKeys(const Relation& groups, const Formulas& formulas) {
    return std::ranges::all_of(formulas, [&](const Formula& formula) {
      return std::ranges::contains(groups.keys, formula.Over(groups.columns)) ||
             std::ranges::all_of(formula.columns(), [&](int column) {
               return std::ranges::contains(groups.keys, groups.columns[column]);
             });
    });
  }

  bool FindsOneRow(const Scope::Port& port) const {
    return std::ranges::all_of(port, [this](const Scope::Term& term) {
      return IsUnique(term.key, inputs_[scope_.nodes[term.node]]);
    });
  }

  // Whether the values find one row of the relation's inputs, without reaching them.
  bool WouldFindOneRow(const Relation& relation, const Formulas& formulas) const {
    if (relation.kind == Kind::kInput)
      return IsUnique(KeyOf(relation, formulas), inputs_[*relation.inputs.begin()]);
    return std::ranges::all_of(DescendAll(relation, formulas, Way::kIn), [&](const auto& part) {
      return WouldFindOneRow(*relation.parts[part.first].relation, part.second);
    });
  }

  // Any of the pairs would lead to all the rows that match. This takes those that lead to fewest.
  std::optional<Choice> Choose(const std::vector<Pair>& pairs, const Relation& target) const {
    std::map<std::tuple<const Visit*, std::string, std::string>, std::vector<Pair>> alike;
    for (const Pair& pair : pairs) {
      const Relation& source = *pair.source->relation;
      const auto from = OriginOf(source, pair.from, Way::kOut);
      const auto to = OriginOf(target, pair.to, Way::kIn);
      if (from && to && !(pair.matches_nulls && MayLackRows(source, pair.from)))
        alike[{pair.source, *from, *to}].push_back(pair);
    }
    std::optional<Choice> best;
    for (const std::vector<Pair>& together : alike | std::views::values) {
      const auto from =
          together | std::views::transform(&Pair::from) | std::ranges::to<std::vector>();
      const auto to = together | std::views::transform(&Pair::to) | std::ranges::to<std::vector>();
      const auto port = Terms(*together.front().source, from, Way::kOut);
      if (!port) continue;
      Choice choice{{*port, {}, std::ranges::any_of(together, &Pair::matches_nulls)},
                    to,
                    {WouldFindOneRow(target, to), FindsOneRow(*port), together.size()}};
      if (!best || choice.merit > best->merit) best = std::move(choice);
    }
    return best;
  }

  Visit Follow(const Choice& choice, const Relation& target) {
    const size_t link = scope_.links.size();
    scope_.links.push_back(choice.link);
    Visit visit = Enter(target, choice.to);
    scope_.links[link].to = Terms(visit, choice.to, Way::kIn).value();
    return visit;
  }

  // The ways from the parts of a join that have been reached to another.
  static std::vector<Pair> PairsInto(const Visit& visit, size_t target) {
    const Relation& join = *visit.relation;
    std::vector<Pair> pairs;
    for (const Relation::Equality& equality : join.equalities) {
      if (equality.attaches !=
          (join.parts[target].is_attached ? std::optional(target) : std::nullopt))
        continue;
      for (const auto& [near, far] :
           {std::tie(equality.left, equality.right), std::tie(equality.right, equality.left)}) {
        const Formula from = Resolved(join, near, Way::kOut);
        const std::optional<size_t> source = join.PartOf(from);
        if (!source || visit.parts[*source].relation == nullptr || join.PartOf(far) != target ||
            (join.parts[*source].is_attached &&
             (equality.matches_nulls || from.shape() > Shape::kRounding)))
          continue;
        pairs.push_back({&visit.parts[*source], Into(join, *source, from).formula,
                         Into(join, target, far).formula, equality.matches_nulls});
      }
    }
    return pairs;
  }

  // From the parts of a join that have been reached to all the others.
  void Spread(Visit& visit) {
    const std::vector<Relation::Part>& parts = visit.relation->parts;
    while (true) {
      std::optional<Choice> best;
      size_t target = 0;
      for (size_t part = 0; part < parts.size(); ++part) {
        if (visit.parts[part].relation != nullptr) continue;
        std::optional<Choice> choice = Choose(PairsInto(visit, part), *parts[part].relation);
        if (!choice || (best && choice->merit <= best->merit)) continue;
        best = std::move(choice);
        target = part;
      }
      if (!best) break;
      visit.parts[target] = Follow(*best, *parts[target].relation);
    }
    for (size_t part = 0; part < parts.size(); ++part) {
      if (visit.parts[part].relation == nullptr) ReadWhole(*parts[part].relation);
    }
  }

  // Lower is better.
  auto Cost() const {
    return std::tuple(scope_.roots.empty(), scope_.whole.size(),
                      std::ranges::count_if(scope_.links, [this](const auto& link) {
                        return !FindsOneRow(link.to);
                      }));
  }

  // Reaches the relation by its own smallest units.
  Visit Root(const Relation& relation) {
    Visit visit = Begin(relation);
    if (relation.kind == Kind::kInput) {
      scope_.roots.push_back({{{visit.node, Key::Of(inputs_[scope_.nodes.back()].key)}}, true});
    } else if (relation.kind == Kind::kUnion) {
      for (size_t part = 0; part < visit.parts.size(); ++part) {
        visit.parts[part] = Root(*relation.parts[part].relation);
        scope_.has_other_rows |= visit.parts[part].relation == nullptr;
      }
    } else if (!(relation.kind == Kind::kJoin && RootJoin(visit)) &&
               !(relation.kind == Kind::kGroups && RootGroups(visit))) {
      ReadWhole(relation);
      return {};
    }
    return visit;
  }

  bool RootJoin(Visit& visit) {
    std::optional<std::pair<Finder, Visit>> best;
    for (const auto& [at, part] : std::views::enumerate(visit.relation->parts)) {
      if (part.is_attached) continue;
      auto [finder, tried] = std::pair(*this, visit);
      tried.parts[at] = finder.Root(*part.relation);
      if (finder.scope_.roots.size() == scope_.roots.size()) continue;
      finder.Spread(tried);
      if (!best || finder.Cost() < best->first.Cost()) best = {std::move(finder), std::move(tried)};
    }
    if (!best) return false;
    std::tie(*this, visit) = *std::move(best);
    return true;
  }

  bool RootGroups(Visit& visit) {
    const Relation& rows = *visit.relation->parts[0].relation;
    std::map<std::string, Formulas> alike;
    for (const Formula& key : visit.relation->keys) {
      if (const auto origin = OriginOf(rows, key, Way::kIn)) alike[*origin].push_back(key);
    }
    if (alike.empty()) return false;
    const Formulas keys = std::ranges::max(
        alike | std::views::values, {},
        [&](const Formulas& own) { return std::pair(WouldFindOneRow(rows, own), own.size()); });
    visit.parts[0] = Enter(rows, keys);
    scope_.roots.push_back({Terms(visit.parts[0], keys, Way::kIn).value()});
    return true;
  }

  // Looks for the root's values among the result's columns.
  void Trace(const Visit& visit) {
    const Scope::Port& port = scope_.roots.front().port;
    for (int column = 0; column < std::ssize(visit.relation->columns); ++column) {
      if (MayLackRows(*visit.relation, Formula::Column(column))) continue;
      const auto terms = Terms(visit, {Formula::Column(column)}, Way::kIn);
      if (terms && std::ranges::equal(*terms, port, {}, &Scope::Term::node, &Scope::Term::node))
        scope_.traced[column] = *terms;
    }
    Show(port);
    if (scope_.roots.front().is_row) return;
    std::erase_if(scope_.traced, [this](const auto& column) {
      return !std::ranges::contains(scope_.shown, column.first);
    });
  }

  void Show(const Scope::Port& port) {
    const auto size = [](const Key& key) {
      return (key.formulas.empty() ? key.columns.size() : key.formulas.size());
    };
    const auto value = [this](const Scope::Term& term, size_t at) {
      const Key& key = term.key;
      if (!key.formulas.empty()) return key.formulas[at];
      return QuoteIdentifier(inputs_[scope_.nodes[term.node]].fields[key.columns[at]].name);
    };
    std::vector<int> shown;
    for (size_t at = 0; at < size(port.front().key) && shown.size() == at; ++at) {
      for (const auto& [column, terms] : scope_.traced) {
        if (!std::ranges::equal(terms, port, [&](const auto& own, const auto& wanted) {
              return value(own, 0) == value(wanted, at);
            }))
          continue;
        shown.push_back(column);
        break;
      }
    }
    if (shown.size() == size(port.front().key)) scope_.shown = std::move(shown);
  }

  std::span<const Schema> inputs_;
  Scope scope_;
};

bool IsRoundingOf(const Relation& relation, const Formula& outer, int input, int column) {
  const auto steps = Descend(relation, outer, Way::kIn);
  if (!steps) return false;
  if (relation.kind == Kind::kInput) {
    const Formula formula = outer.Over(relation.columns);
    return relation.inputs.contains(input) && formula.shape() <= Shape::kRounding &&
           formula.columns() == std::set{column};
  }
  return std::ranges::any_of(*steps, [&](const Step& step) {
    return IsRoundingOf(*relation.parts[step.part].relation, step.formula, input, column);
  });
}

}  // namespace

Scope FindScope(const Relation& relation, std::span<const Schema> inputs) {
  return Finder(inputs).Find(relation);
}

std::optional<int> OnlyRootOf(const Scope& scope) {
  if (scope.roots.empty() || scope.has_other_rows) return std::nullopt;
  const int input = scope.nodes[scope.roots.front().port.front().node];
  const auto is_its_row = [&](const Scope::Root& root) {
    return root.is_row && scope.nodes[root.port.front().node] == input;
  };
  return std::ranges::count(scope.nodes, input) == std::ssize(scope.roots) &&
                 std::ranges::all_of(scope.roots, is_its_row)
             ? std::optional(input)
             : std::nullopt;
}

bool IsTime(const Type& type) {
  using enum TypeKind;
  return type.kind == kDate || type.kind == kTimestamp || type.kind == kTimestampTz;
}

std::optional<int> FindRounding(const Relation& relation, const Schema& result, int input,
                                int column) {
  for (int at = 0; at < std::ssize(result.fields); ++at) {
    if (IsTime(result.fields[at].type) &&
        IsRoundingOf(relation, Formula::Column(at), input, column))
      return at;
  }
  return std::nullopt;
}

bool IsUnique(const Key& key, const Schema& table) {
  return key.formulas.empty() && !table.key.empty() &&
         std::ranges::all_of(
             table.key, [&](int column) { return std::ranges::contains(key.columns, column); });
}

}  // namespace headwater
