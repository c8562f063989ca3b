#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "derive/formula.h"
#include "sql/statement.h"

namespace headwater {

// What a bound plan says about which rows of the inputs bear on which rows of the result. A filter
// only takes rows away, so it does not show.
struct Relation {
  enum class Kind {
    kInput,
    kConstant,  // It reads no input.
    kJoin,      // Each row comes of one row of each part that is not attached.
    kGroups,    // The rows of each group bear on each other, and on no others.
    kUnion,
    kOther,  // Any row of its parts may bear on any of its own.
  };

  struct Part {
    std::shared_ptr<const Relation> relation;
    int first_column = 0;  // The parts' columns are numbered on, one after another.

    // As on the right of a left join: its rows make none by themselves, and may be missing.
    bool is_attached = false;
  };

  // A condition that the rows of a join meet.
  struct Equality {
    Formula left;
    Formula right;
    bool matches_nulls = false;
    std::optional<size_t> attaches;  // If it only picks the rows of this part, which `right` is of.

    bool operator==(const Equality& other) const = default;
  };

  // The part that has all of the formula's columns.
  std::optional<size_t> PartOf(const Formula& formula) const;

  // The inputs whose values bear on a formula over its parts' columns. Formula::kOutside stands for
  // an outside function, and for what is attached.
  std::set<int> SourcesOf(const Formula& formula) const;

  Kind kind = Kind::kOther;
  std::vector<Formula> columns;  // Over those of its parts, or of its input. A union's are plain.
  std::vector<Part> parts;
  std::set<int> inputs;  // All that it reads.
  std::vector<Equality> equalities;
  std::vector<Formula> keys;  // Of its groups.
};

// A result with one row for each group, whose values can be added to and taken from.
struct Totals {
  enum class Role { kKey, kOfKeys, kCountOfRows, kCount, kSum, kMin, kMax };

  std::vector<Role> roles;               // Of each column.
  std::shared_ptr<const Relation> rows;  // That are grouped.
};

struct Plan {
  static Plan Read(const BoundSelect& bound);

  std::shared_ptr<const Relation>
      result;  // Null if it is not understood, and `used` is then no guide.
  std::optional<Totals> totals;
  std::vector<std::set<int>> used;  // The columns of each input.
  std::set<int> sieves;             // Likewise as SourcesOf: what bears on which rows there are.
  std::set<std::string> unstable;   // The functions that use the clock or chance.
  std::string essence;              // Alike for texts that differ only in spacing and comments.
};

}  // namespace headwater
