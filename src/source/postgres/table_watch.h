#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "model/source.h"
#include "source/postgres/catalog.h"
#include "source/postgres/partition_witness.h"
#include "source/postgres/shape.h"

namespace headwater::postgres {

// Carries one table's shape from each observation to the next, for as long as the table can be read
// as it was planned to be.
class TableWatch {
 public:
  // Gives a position past every transaction committed so far.
  using LogEnd = std::function<LogPosition()>;

  TableWatch(TableRequest request, std::string publication, Shape shape, bool partitioned);

  // `entry` is the value of CatalogTableSql under `view`, or empty for null.
  TableCheck Check(std::string_view entry, const ReadView& view, const LogEnd& log_end);

  const Shape& shape() const { return shape_; }

  // Null unless the table is partitioned.
  const std::shared_ptr<PartitionWitness>& witness() const { return witness_; }

 private:
  struct AwaitedTruncation {
    uint32_t transaction = 0;
    LogPosition before{};
  };

  void Advance(const CatalogTable& table, const LogEnd& log_end);
  bool LogShowsTruncation(uint32_t transaction, const LogEnd& log_end);
  void CheckWrittenPartitions(const ReadView& view);

  TableRequest request_;
  std::string publication_;
  Shape shape_;
  TableCheck check_;
  std::string accepted_entry_;
  std::shared_ptr<PartitionWitness> witness_;
  std::optional<AwaitedTruncation> awaited_;  // While set, the shape stays as it was before.
};

}  // namespace headwater::postgres
