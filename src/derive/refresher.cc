#include "derive/refresher.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <utility>

#include "derive/keeping.h"
#include "derive/replacement.h"
#include "model/columns.h"

namespace headwater {
namespace {

using Batch = std::shared_ptr<arrow::RecordBatch>;
using Gone = Input::Gone;

// Those whose values in the columns are among the sorted hashes, or those whose are not.
Batch Where(const Batch& rows, const std::vector<int>& columns, std::span<const KeyHash> hashes,
            bool among) {
  std::vector<uint32_t> kept;
  const std::vector<KeyHash> own = HashKeys(*rows, columns);
  for (uint32_t row = 0; row < own.size(); ++row) {
    if (std::ranges::binary_search(hashes, own[row]) == among) kept.push_back(row);
  }
  return kept.size() == own.size() ? rows : Take(rows, kept);
}

bool CanFollow(const Scope& scope, const Inputs& inputs) {
  return std::ranges::none_of(scope.whole, [&](int input) { return inputs[input]->has_changed(); });
}

}  // namespace

Evaluator& Refresher::evaluator() {
  if (!evaluator_) evaluator_.emplace(computation_, program_.select, 1);
  return *evaluator_;
}

void Refresher::Compute(const Gathering& gathering, const TakeBatch& take) {
  evaluator().Run(gathering.Now(), take);
}

bool Refresher::ComputeBefore(const Gathering& gathering, const TakeBatch& take) {
  if (!gathering.has_past()) return true;
  try {
    const NextBatch next = evaluator().statement().Run(gathering.Before());
    while (const Batch rows = next()) take(rows);
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInput) throw;
    return false;
  }
}

bool Refresher::Refresh(Output& output) {
  if (std::ranges::none_of(inputs_, &Input::has_changed)) return true;
  try {
    return Follow(output);
  } catch (const Error& error) {
    // A row that was only looked up has run as a root too, without what it would look up.
    if (error.kind() == ErrorKind::kInput && !program_.scope.is_closed) return false;
    throw;
  }
}

bool Refresher::Follow(Output& output) {
  if (program_.adding && CanFollow(program_.adding->rows, inputs_) &&
      AddUp(output, *program_.adding))
    return true;
  if (!CanFollow(program_.scope, inputs_)) return false;
  if (!program_.scope.shown.empty()) return ReplaceScopes(output);
  return program_.keeping ? ReplaceKept(output) : ReplaceRows(output);
}

// What a row that is gone had looked up can no longer be told, so it goes by the key.
bool Refresher::ReplaceKept(Output& output) {
  const Program::Keeping& keeping = *program_.keeping;
  Input& root = *inputs_[keeping.root];
  std::vector<RowSet> roots(inputs_.size());
  roots[keeping.root] = root.fresh();
  const std::vector<KeyHash> gone = GoneIdentities(computation_);
  root.Find(keeping.of_root, gone, roots[keeping.root]);
  Gathering gathering(program_.scope, inputs_);
  gathering.GatherFrom(roots);
  Replacement replacement(output, spec_);
  replacement.RemoveBy(keeping.identity, gone);
  Compute(gathering, std::bind_front(&Replacement::Add, &replacement));
  return replacement.Finish();
}

// The stored rows tell which scope they are of.
bool Refresher::ReplaceScopes(Output& output) {
  const std::vector<int>& shown = program_.scope.shown;
  Gathering gathering(program_.scope, inputs_);
  gathering.Touch();
  const auto scopes = gathering.TouchedScopes(spec_.max_hashed_rows());
  if (!scopes) return false;
  gathering.Gather(Gone::kLeftOut);
  Replacement replacement(output, spec_);
  replacement.RemoveBy(shown, *scopes);
  Compute(gathering,
          [&](const Batch& rows) { replacement.Add(Where(rows, shown, *scopes, true)); });
  return replacement.Finish();
}

// They do not, so the SQL runs on the scopes as they were, which tells the rows that they gave.
bool Refresher::ReplaceRows(Output& output) {
  Gathering gathering(program_.scope, inputs_);
  gathering.Touch();
  gathering.Gather(Gone::kToo);
  if (!program_.unstable.empty() && gathering.has_past()) return false;
  Replacement replacement(output, spec_);
  const bool by_key = program_.scope.is_closed;
  if (!ComputeBefore(gathering, [&](const Batch& rows) { replacement.Retract(rows, by_key); }))
    return false;
  Compute(gathering, std::bind_front(&Replacement::Add, &replacement));
  return replacement.Finish();
}

// If it cannot, it has staged nothing.
bool Refresher::AddUp(Output& output, const Program::Adding& adding) {
  if (!adder_) adder_.emplace(program_.columns, adding.roles, DatabaseOptionsFor(spec_, 1));
  Gathering changes(adding.rows, inputs_);
  changes.Touch();
  changes.Gather(Gone::kToo);
  arrow::RecordBatchVector gone;
  arrow::RecordBatchVector fresh;
  std::vector<KeyHash> groups;
  int64_t bytes = 0;
  const auto keep_in = [&](arrow::RecordBatchVector& batches) {
    return [&](const Batch& rows) {
      bytes += BytesOf(*rows);
      if (bytes > spec_.memory_bytes / 8) return;
      batches.push_back(rows);
      std::ranges::copy(HashKeys(*rows, adder_->keys()), std::back_inserter(groups));
    };
  };
  if (!ComputeBefore(changes, keep_in(gone))) return false;
  Compute(changes, keep_in(fresh));
  if (bytes > spec_.memory_bytes / 8) return false;

  SortDistinct(groups);
  RowSet places = adder_->keys().empty() ? RowSet::AllOf(output.writer().files()) : RowSet();
  if (!adder_->keys().empty()) {
    for (const Index::Match& match : output.Find(adder_->keys(), groups))
      places.Add(match.location);
  }
  arrow::RecordBatchVector stored;
  output.reader().Visit(places, output.columns().fields,
                        [&](const Batch& rows, auto) { stored.push_back(rows); });
  const auto [sure, doubtful] =
      adder_->Add(Statement::RowsOf(stored), Statement::RowsOf(gone), Statement::RowsOf(fresh));

  Replacement replacement(output, spec_);
  replacement.Remove(places);
  if (doubtful->num_rows() == 0) {
    replacement.Add(sure);
    return replacement.Finish();
  }
  const std::vector<int>& shown = program_.scope.shown;
  if (shown.empty() || !CanFollow(program_.scope, inputs_)) return false;
  std::vector<KeyHash> scopes = HashKeys(*doubtful, shown);
  SortDistinct(scopes);
  replacement.RemoveBy(shown, scopes);
  replacement.Add(Where(sure, shown, scopes, false));
  Gathering again(program_.scope, inputs_);
  again.GatherScopes(scopes);
  Compute(again, [&](const Batch& rows) { replacement.Add(Where(rows, shown, scopes, true)); });
  return replacement.Finish();
}

void Refresher::Prepare(Output& output) const {
  for (const auto& [input, key] : IndexesOf(program_)) inputs_[input]->Prepare(key);
  if (program_.adding || program_.scope.roots.empty()) return;
  // A table that reads only rows which never change is not likely to lose one.
  if (!program_.scope.shown.empty()) {
    output.Prepare(program_.scope.shown);
  } else if (!program_.keeping && std::ranges::any_of(inputs_, [](const auto& input) {
               return !input->schema().key.empty();
             })) {
    output.Prepare(IdentityOf(output.columns()));
  }
}

}  // namespace headwater
