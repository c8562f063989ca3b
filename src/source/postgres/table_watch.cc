#include "source/postgres/table_watch.h"

#include <algorithm>
#include <set>
#include <utility>

#include "source/postgres/shape_change.h"
#include "source/postgres/table_rules.h"

namespace headwater::postgres {

TableWatch::TableWatch(TableRequest request, std::string publication, Shape shape, bool partitioned)
    : request_(std::move(request)),
      publication_(std::move(publication)),
      shape_(std::move(shape)),
      check_{.shape = shape_.ToString()},
      witness_(partitioned ? std::make_shared<PartitionWitness>() : nullptr) {}

TableCheck TableWatch::Check(std::string_view entry, const ReadView& view, const LogEnd& log_end) {
  if (entry.empty()) check_.reshaping.emplace();
  if (check_.reshaping) return check_;
  try {
    if (awaited_ || entry != accepted_entry_) {
      Advance(ParseCatalogTable(entry), log_end);
      accepted_entry_ = entry;
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInput && error.kind() != ErrorKind::kConfig) throw;
    check_.reshaping.emplace();  // Following it again gives the same error.
  }
  check_.in_doubt = awaited_.has_value();
  if (witness_ && !awaited_ && !check_.reshaping) CheckWrittenPartitions(view);
  return check_;
}

void TableWatch::Advance(const CatalogTable& table, const LogEnd& log_end) {
  CheckStorage(table);
  const std::vector<std::string> key = ChooseKey(table, request_.key);
  CheckKey(table, key);
  CheckPublication(table, publication_);
  Shape now = Shape::Of(table, request_, key);
  CheckStillPublished(shape_, now, table);
  const ShapeChange change = Compare(shape_, now, table);
  if (!change.causes.empty() || now.name != shape_.name || now.layout != shape_.layout) {
    check_.reshaping.emplace();
    return;
  }
  if (change.truncation && !LogShowsTruncation(*change.truncation, log_end)) return;
  awaited_.reset();
  now.earlier = std::move(shape_.earlier);
  now.earlier_until = shape_.earlier_until;
  shape_ = std::move(now);
  check_.shape = shape_.ToString();
}

// False while the stream may yet come to it, and once it cannot.
bool TableWatch::LogShowsTruncation(uint32_t transaction, const LogEnd& log_end) {
  const PartitionWitness::Testimony seen = witness_->Read();
  if (std::ranges::contains(seen.truncations, transaction)) return true;
  if (!awaited_ || awaited_->transaction != transaction) awaited_ = {transaction, log_end()};
  if (seen.reached >= awaited_->before) check_.reshaping = {PartitionRewritten(shape_.name)};
  return false;
}

// A partition that came and went between two observations left its rows in the log alone.
void TableWatch::CheckWrittenPartitions(const ReadView& view) {
  std::set<uint32_t> present;
  for (const Shape::Relation& relation : shape_.relations) present.insert(relation.oid);
  const PartitionWitness::Testimony seen = witness_->Read();
  for (const auto& [partition, transaction] : seen.written_by) {
    if (!present.contains(partition) && view.Sees({.id = TransactionId{transaction}}))
      check_.reshaping = {PartitionRemoved(shape_.name)};
  }
}

}  // namespace headwater::postgres
