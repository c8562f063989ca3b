#include "source/postgres/table_watch.h"

#include <algorithm>
#include <format>
#include <set>
#include <utility>

#include "source/postgres/table_rules.h"

namespace headwater::postgres {

TableWatch::TableWatch(TableRequest request, std::string publication, Shape shape,
                       const CatalogTable& table, const LogEnd& log_end)
    : request_(std::move(request)),
      publication_(std::move(publication)),
      catalog_name_{table.schema, table.name},
      name_(table.self().name),
      shape_(std::move(shape)),
      check_{.shape = shape_.ToString()},
      witness_(table.self().is_partitioned() ? std::make_shared<PartitionWitness>() : nullptr) {
  Advance(table, log_end);
}

TableCheck TableWatch::Check(std::string_view entry, const ReadView& view, const LogEnd& log_end) {
  if (check_.failure) return check_;
  try {
    if (entry.empty()) throw Error(ErrorKind::kInput, name_ + " was dropped");
    if (awaited_ || entry != accepted_entry_) {
      Advance(ParseCatalogTable(entry), log_end);
      accepted_entry_ = entry;
    }
    check_.in_doubt = awaited_.has_value();
    if (witness_ && !awaited_) CheckWrittenPartitions(view);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInput) throw;
    check_.failure = Error(ErrorKind::kInput, error.what());
  }
  return check_;
}

void TableWatch::Advance(const CatalogTable& table, const LogEnd& log_end) {
  if (TableName{table.schema, table.name} != catalog_name_) {
    throw Error(ErrorKind::kInput, std::format("{} was renamed to {}", name_, table.self().name));
  }
  const std::optional<uint32_t> truncation = CheckShape(shape_, table, request_);
  CheckPublication(table, publication_);
  if (truncation && !LogShowsTruncation(*truncation, log_end)) return;
  awaited_.reset();
  shape_ = Shape::Of(table, request_, shape_.key);
  check_.shape = shape_.ToString();
}

// False while the stream may yet come to it. Throws once it cannot.
bool TableWatch::LogShowsTruncation(uint32_t transaction, const LogEnd& log_end) {
  const PartitionWitness::Testimony seen = witness_->Read();
  if (std::ranges::contains(seen.truncations, transaction)) return true;
  if (!awaited_ || awaited_->transaction != transaction) awaited_ = {transaction, log_end()};
  if (seen.reached >= awaited_->before) throw PartitionRewritten(name_);
  return false;
}

// A partition that came and went between two observations left its rows in the log alone.
void TableWatch::CheckWrittenPartitions(const ReadView& view) const {
  std::set<uint32_t> present;
  for (const Shape::Relation& relation : shape_.relations) present.insert(relation.oid);
  const PartitionWitness::Testimony seen = witness_->Read();
  for (const auto& [partition, transaction] : seen.written_by) {
    if (!present.contains(partition) && view.Sees(TransactionId{transaction})) {
      throw Error(ErrorKind::kInput,
                  std::format("a partition of {} was dropped or detached, which the log does not "
                              "carry",
                              name_));
    }
  }
}

}  // namespace headwater::postgres
