#include "source/table_gatherer.h"

#include <utility>

namespace headwater {

void TableGatherer::Mark(TransactionMark transaction) {
  if (has_ended_) return;
  transaction.end_row = rows_.size();
  news_.transactions.push_back(std::move(transaction));
}

void TableGatherer::Fail(const Error& error) {
  if (!std::exchange(has_ended_, true)) news_.failure = error;
}

void TableGatherer::Reshape(Reshaping reshaping) {
  if (!std::exchange(has_ended_, true)) news_.reshaping = std::move(reshaping);
}

std::optional<TableChanges> TableGatherer::Take() {
  const bool ends = news_.failure || news_.reshaping;
  if (rows_.size() == 0 && news_.transactions.empty() && !ends) return std::nullopt;
  TableChanges changes = std::exchange(news_, {});
  changes.table = table_;
  changes.batch = rows_.Finish();
  changes.nulled = rows_.TakeNulledCounts();
  if (ends) {
    const int64_t whole = changes.transactions.empty() ? 0 : changes.transactions.back().end_row;
    changes.batch = changes.batch.Slice(0, whole);
  }
  return changes;
}

}  // namespace headwater
