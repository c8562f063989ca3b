#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "derive/derived_spec.h"
#include "derive/scope.h"

namespace headwater {

// Tells whether stored rows were computed as they would be now. Each part is a hash.
struct Fingerprint {
  // The text may change and leave the plan, as by a comment. So may the plan and leave the text, in
  // another version of DuckDB.
  bool Agrees(const Fingerprint& other) const {
    return columns == other.columns && (text == other.text || plan == other.plan);
  }

  std::string text;
  std::string plan;
  std::string columns;  // Those that are read, and those that are written.

  bool operator==(const Fingerprint& other) const = default;
};

// What a program is made for, of one input.
struct InputLayout {
  static InputLayout Of(const iceberg::Table& table);

  Schema schema;                   // With our own columns.
  std::optional<int> time_column;  // That it is partitioned by.

  bool operator==(const InputLayout& other) const = default;
};

// A derivation, bound to the columns that its inputs have.
struct Program {
  // Throws a config error.
  static Program Compile(const DerivedSpec& spec, std::span<const InputLayout> inputs);

  struct Adding {
    std::vector<Totals::Role> roles;
    Scope rows;  // Of what is grouped.
  };

  // For `on_change: keep`.
  struct Keeping {
    int root = 0;             // The input whose changes count.
    std::set<int> columns;    // That come of what is looked up.
    bool picks_rows = false;  // That also bears on which rows there are.

    // The columns of the key that show the root's as they are, and those.
    std::vector<int> identity;
    Key of_root;
  };

  // By which changes are followed.
  const Scope& followed() const { return adding ? adding->rows : scope; }

  Select select;
  Schema columns;  // With the key.
  Scope scope;
  std::optional<Adding> adding;
  std::optional<Keeping> keeping;
  std::vector<std::set<int>> used;  // Of each input.
  std::set<std::string> unstable;   // See Plan.

  // For each input, the column that shows the time which it is partitioned by.
  std::vector<std::optional<int>> time_columns;
  std::optional<int> time_column;  // One of those, unless it is itself partitioned by a time.
  std::optional<int> slicing;      // The traced column by which it is computed in pieces.
  Fingerprint fingerprint;
};

// Whether the table has the program's columns and key.
bool HasColumns(const iceberg::Table& table, const Program& program);

// The programs of those tables whose inputs' columns are known, by name. Each table stands after
// those that it reads, and gets the columns that they are to have. Throws a config error.
std::map<std::string, Program> CompileAll(std::span<const DerivedSpec> tables);

DatabaseOptions DatabaseOptionsFor(const DerivedSpec& spec, int threads);

}  // namespace headwater
