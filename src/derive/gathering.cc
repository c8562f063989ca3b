#include "derive/gathering.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <ranges>

#include "base/arrow_status.h"

namespace headwater {
namespace {

using Gone = Input::Gone;
using Nulls = KeyHasher::Nulls;

constexpr size_t kHashesPerProbe = 1 << 20;

}  // namespace

Gathering::Gathering(const Scope& scope, const Inputs& inputs)
    : scope_(scope), inputs_(inputs), rows_(scope.nodes.size()) {}

// The rows of `to` whose values are among those that these rows have in `from`.
Gathering::Sets Gathering::Match(const Scope::Port& from, const Sets& rows, Gone gone,
                                 const Scope::Port& to, bool matches_nulls) const {
  Sets found(rows.size());
  std::vector<KeyHash> sought;
  const auto probe = [&] {
    SortDistinct(sought);
    for (const Scope::Term& term : to) InputOf(term).Find(term.key, sought, found[term.node]);
    sought.clear();
  };
  for (const Scope::Term& term : from) {
    if (given_ && scope_.nodes[term.node] == scope_.nodes[scope_.roots.front().port.front().node]) {
      std::ranges::copy(InputOf(term).HasherOf(term.key).Hash(
                            Ok(given_->SelectColumns(term.key.columns)), Nulls::kWanted),
                        std::back_inserter(sought));
    }
    InputOf(term).Hash(term.key, rows[term.node], gone,
                       matches_nulls ? Nulls::kWanted : Nulls::kLeftOut,
                       [&](const std::vector<KeyHash>& hashes) {
                         sought.insert(sought.end(), hashes.begin(), hashes.end());
                         if (sought.size() >= kHashesPerProbe) probe();
                       });
  }
  probe();
  return found;
}

// Only the present rows have indexes. That is enough, since a row that is gone is followed itself.
void Gathering::Follow(const Scope::Link& link, bool backwards, Gone gone) {
  Sets latest = rows_;
  do {
    latest = Match(backwards ? link.to : link.from, latest, std::exchange(gone, Gone::kLeftOut),
                   backwards ? link.from : link.to, link.matches_nulls);
    for (const auto& [found, known] : std::views::zip(latest, rows_)) known |= found -= known;
  } while (link.repeats && !std::ranges::all_of(latest, &RowSet::empty));
}

void Gathering::Touch() {
  for (const auto& [rows, input] : std::views::zip(rows_, scope_.nodes))
    rows = inputs_[input]->fresh();
  for (const Scope::Link& link : scope_.links | std::views::reverse) Follow(link, true, Gone::kToo);
}

std::optional<std::vector<KeyHash>> Gathering::TouchedScopes(int64_t most) const {
  std::vector<KeyHash> scopes;
  bool is_over = false;
  for (const Scope::Term& term : scope_.roots.front().port) {
    InputOf(term).Hash(term.key, rows_[term.node], Gone::kToo, Nulls::kWanted,
                       [&](const std::vector<KeyHash>& hashes) {
                         if (!is_over) scopes.insert(scopes.end(), hashes.begin(), hashes.end());
                         if (is_over || std::ssize(scopes) <= 2 * most) return;
                         SortDistinct(scopes);
                         is_over = std::ssize(scopes) > most;
                       });
  }
  SortDistinct(scopes);
  return is_over ? std::nullopt : std::optional(std::move(scopes));
}

void Gathering::Gather(Gone gone) {
  for (const Scope::Root& root : scope_.roots) {
    if (!root.is_row) Follow({root.port, root.port, /*matches_nulls=*/true}, false, Gone::kToo);
  }
  for (const Scope::Link& link : scope_.links) Follow(link, false, gone);
}

void Gathering::GatherScopes(std::span<const KeyHash> scopes) {
  for (const Scope::Term& term : scope_.roots.front().port)
    InputOf(term).Find(term.key, scopes, rows_[term.node]);
  for (const Scope::Link& link : scope_.links) Follow(link, false, Gone::kLeftOut);
}

void Gathering::GatherFrom(const std::vector<RowSet>& rows, Groups groups) {
  for (const Scope::Root& root : scope_.roots) {
    for (const Scope::Term& term : root.port) rows_[term.node] = rows[scope_.nodes[term.node]];
    if (!root.is_row && groups == Groups::kFilledUp)
      Follow({root.port, root.port, /*matches_nulls=*/true}, false, Gone::kLeftOut);
  }
  for (const Scope::Link& link : scope_.links) Follow(link, false, Gone::kLeftOut);
}

void Gathering::GatherFor(const std::shared_ptr<arrow::RecordBatch>& rows) {
  given_ = rows;
  for (const Scope::Link& link : scope_.links) Follow(link, false, Gone::kLeftOut);
}

std::vector<RowSet> Gathering::Now() const {
  std::vector<RowSet> tables(inputs_.size());
  for (const auto& [rows, input] : std::views::zip(rows_, scope_.nodes)) tables[input] |= rows;
  for (const int input : scope_.whole) tables[input] = inputs_[input]->all();
  return tables;
}

std::vector<Statement::Rows> Gathering::Before() const {
  std::vector<Statement::Rows> tables;
  for (const auto& [rows, input] : std::views::zip(Now(), inputs_))
    tables.push_back(input->Read(std::move(rows -= input->fresh()), Gone::kToo));
  return tables;
}

bool Gathering::has_past() const {
  return !scope_.is_closed || std::ranges::any_of(scope_.roots, [this](const Scope::Root& root) {
    return std::ranges::any_of(root.port, [this](const Scope::Term& term) {
      RowSet older = rows_[term.node];
      return InputOf(term).has_gone() || !(older -= InputOf(term).fresh()).empty();
    });
  });
}

std::set<int> RootsOf(const Scope& scope) {
  std::set<int> inputs;
  for (const Scope::Root& root : scope.roots) {
    for (const Scope::Term& term : root.port) inputs.insert(scope.nodes[term.node]);
  }
  return inputs;
}

std::set<std::pair<int, Key>> IndexesOf(const Program& program) {
  const Scope& scope = program.followed();
  std::set<std::pair<int, Key>> indexes;
  const auto add = [&](const Scope::Port& port) {
    for (const Scope::Term& term : port) indexes.emplace(scope.nodes[term.node], term.key);
  };
  for (const Scope::Root& root : scope.roots) {
    if (!root.is_row) add(root.port);
  }
  for (const Scope::Link& link : scope.links) {
    if (!program.keeping) add(link.from);
    add(link.to);
  }
  return indexes;
}

}  // namespace headwater
