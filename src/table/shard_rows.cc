#include "table/shard_rows.h"

#include <arrow/api.h>

#include "table/definition.h"
#include "table/file_scan.h"

namespace headwater {

ShardScope ShardOf(const ChangeBatch& changes, int64_t row) {
  const auto column = changes.rows->GetColumnByName(kShardColumn);
  if (!column || column->type_id() != arrow::Type::STRING || column->IsNull(row))
    return std::nullopt;
  return arrow::StringArray(column->data()).GetString(row);
}

RowSet ShardRows::Of(const ShardScope& shard) {
  if (!shard) return RowSet::AllOf(files_);
  std::erase_if(known_, [this](const auto& file) { return !files_.Contains(file.first); });
  RowSet found;
  for (const FileNumber number : files_.numbers()) {
    const FileSet::File& file = files_[number];
    if (file.removal_staged || file.live_rows() == 0) continue;
    if (!known_.contains(number)) known_[number] = Read(file);
    const ByShard& shards = known_[number];
    if (const auto rows = shards.find(*shard); rows != shards.end())
      found.Add(number, rows->second - file.deleted);
  }
  return found;
}

ShardRows::ByShard ShardRows::Read(const FileSet::File& file) const {
  const Schema& schema = table_.schema();
  const NextBatch next = ScanFile(table_.store(), file.path,
                                  {&schema.fields[schema.Find(kShardColumn).value()], 1}, {});
  ByShard shards;
  for (uint64_t first = 0; const auto batch = next(); first += batch->num_rows()) {
    const arrow::StringArray names(batch->column_data(0));
    for (int64_t begin = 0, end = 0; begin < names.length(); begin = end) {
      while (end < names.length() && names.GetView(end) == names.GetView(begin)) ++end;
      shards[names.GetString(begin)].addRange(first + begin, first + end);
    }
  }
  return shards;
}

}  // namespace headwater
