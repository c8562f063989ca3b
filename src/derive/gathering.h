#pragma once

#include <memory>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "derive/input.h"
#include "derive/program.h"

namespace headwater {

// The rows that some scopes need.
class Gathering {
 public:
  // Both must outlive it.
  Gathering(const Scope& scope, const Inputs& inputs);

  // Finds the roots' rows that the inputs' changes bear on.
  void Touch();

  // The values of the only root's port in those rows, sorted. Nothing if they are over `most`.
  std::optional<std::vector<KeyHash>> TouchedScopes(int64_t most) const;

  // Gathers what the touched scopes need now; or, with Gone::kToo, also what they needed before.
  void Gather(Input::Gone gone);

  // Likewise, in place of Touch and Gather, for these values of the only root's port.
  void GatherScopes(std::span<const KeyHash> scopes);

  // Likewise for these rows of each input, where it is a root.
  enum class Groups { kAsGiven, kFilledUp };
  void GatherFrom(const std::vector<RowSet>& rows, Groups groups = Groups::kAsGiven);

  // Likewise for rows that are in no table, in place of the roots'. They have all of its columns.
  void GatherFor(const std::shared_ptr<arrow::RecordBatch>& rows);

  // The gathered rows of each input, and what the SQL is to read of them as they were.
  std::vector<RowSet> Now() const;
  std::vector<Statement::Rows> Before() const;

  // Whether any scope had rows before.
  bool has_past() const;

 private:
  using Sets = std::vector<RowSet>;  // For each node.

  Input& InputOf(const Scope::Term& term) const { return *inputs_[scope_.nodes[term.node]]; }
  void Follow(const Scope::Link& link, bool backwards, Input::Gone gone);
  Sets Match(const Scope::Port& from, const Sets& rows, Input::Gone gone, const Scope::Port& to,
             bool matches_nulls) const;

  const Scope& scope_;
  const Inputs& inputs_;
  Sets rows_;
  std::shared_ptr<arrow::RecordBatch> given_;
};

// The inputs that are roots.
std::set<int> RootsOf(const Scope& scope);

// Each input with the keys by which its rows are looked up.
std::set<std::pair<int, Key>> IndexesOf(const Program& program);

}  // namespace headwater
