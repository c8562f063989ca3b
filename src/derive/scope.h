#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "derive/relation.h"
#include "model/schema.h"

namespace headwater {

// Values that are computed from each row of a table.
struct Key {
  static Key Of(std::vector<int> columns) { return {std::move(columns)}; }

  std::vector<int> columns;
  std::vector<std::string> formulas;  // SQL over their names. If none, they are the values.

  auto operator<=>(const Key& other) const = default;
};

// Which rows must be read so that the SQL gives all that a change bears on.
//
// Each use of an input is a node. A root's rows, or its groups, make the result's rows, and a link
// leads from some rows to those that they depend on. So a change is followed back along the links
// to the scopes that it touches, and those forward to all that they need.
struct Scope {
  struct Term {
    int node = 0;
    Key key;

    bool operator==(const Term& other) const = default;
  };
  using Port = std::vector<Term>;  // Several for a union.

  // Only later links lead on from its rows.
  struct Link {
    Port from;
    Port to;
    bool matches_nulls = false;
    bool repeats = false;  // It leads on from the rows that it has reached.
  };

  struct Root {
    Port port;
    bool is_row = false;  // If not, the rows that agree in the port's values are one scope.
  };

  std::vector<int> nodes;  // The input of each.
  std::vector<Root> roots;
  std::vector<Link> links;

  // The inputs that every scope depends on in whole. With no root, that is all of them.
  std::set<int> whole;

  // If the result shows the values of the only root's port: in these columns.
  std::vector<int> shown;

  // The result's columns that each scope has one value of, and how that comes of the only root.
  std::map<int, Port> traced;

  bool has_other_rows = false;  // Of the result, which come whatever is gathered.

  // The gathered rows give no rows but those of their scopes.
  bool is_closed = false;
};

// `inputs` have their keys.
Scope FindScope(const Relation& relation, std::span<const Schema> inputs);

// The input of which each row makes the result's rows by itself, if there is one.
std::optional<int> OnlyRootOf(const Scope& scope);

// Whether it is a date or a timestamp.
bool IsTime(const Type& type);

// The first column of the result that is this time of an input, or that rounded down.
std::optional<int> FindRounding(const Relation& relation, const Schema& result, int input,
                                int column);

// Whether at most one row has each of the key's values.
bool IsUnique(const Key& key, const Schema& table);

}  // namespace headwater
