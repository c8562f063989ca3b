#include "ingest/ordered_changes.h"

#include <arrow/api.h>

#include <algorithm>
#include <cstring>
#include <ranges>
#include <set>
#include <utility>

#include "base/arrow_status.h"
#include "codec/message_decoder.h"
#include "model/columns.h"
#include "table/file_scan.h"
#include "table/ordered_fold.h"
#include "table/shard_rows.h"

namespace headwater {
namespace {

// Their rows are in memory together.
constexpr size_t kMaxRekeysAtOnce = 1024;

void Truncate(TableWriter& writer, const ChangeBatch& truncate) {
  const auto positions = truncate.rows->GetColumnByName(kPositionColumn);
  const std::optional<int64_t> position = positions ? OrderAt(*positions->data(), 0) : std::nullopt;
  if (!position) return writer.Stage(truncate);

  const Schema& schema = writer.table().schema();
  const bool marks = TableRules::Of(writer.table().properties()).marks_deletes;
  const ShardScope shard = ShardOf(truncate, 0);
  std::vector<Field> fields = KeyFields(schema);
  fields.push_back(schema.fields[schema.Find(kPositionColumn).value()]);
  const int last = static_cast<int>(fields.size()) - 1;
  Journal to_mark(writer.options().cache_dir);
  writer.staging().DeleteWhere(fields, [&](const std::shared_ptr<arrow::RecordBatch>& rows) {
    std::vector<bool> goes(rows->num_rows());
    std::vector<uint32_t> marked;
    const arrow::Int64Array stored(rows->column_data(last));
    for (uint32_t row = 0; row < goes.size(); ++row) {
      if (stored[row] > position ||
          (shard && CellBytes(*rows->column_data()[last - 1], row) != *shard))
        continue;
      goes[row] = !marks;
      if (marks) marked.push_back(row);
    }
    if (marked.empty()) return goes;
    const auto at =
        Ok(arrow::MakeArrayFromScalar(arrow::Int64Scalar(*position), std::ssize(marked)));
    to_mark.Add({Ok(Take(rows, marked)->SetColumn(last, rows->schema()->field(last), at)),
                 std::vector(marked.size(), Op::kDelete)});
    return goes;
  });
  to_mark.ForEach(std::bind_front(&TableWriter::Stage, &writer));
}

// Gives each new key the cells of its old one, just before the change that makes its row. That
// change may be in another partition, and lack the large values that it did not touch.
void CarryOver(TableWriter& writer, const ChangeBatch& changes, std::span<const KeyHash> hashes,
               std::vector<uint32_t> deletes) {
  const Schema columns = ColumnsOf(writer.table());
  const std::string order_by = TableRules::Of(writer.table().properties()).order_by;
  std::ranges::sort(deletes, {}, [&](uint32_t row) { return hashes[row]; });
  const auto found = writer.staging().index().Find(
      deletes | std::views::transform([&](uint32_t row) { return hashes[row]; }) |
      std::ranges::to<std::vector>());
  std::vector<RowLocation> places;
  std::vector<uint32_t> rekeys;
  for (const auto& [row, place] : std::views::zip(deletes, found)) {
    if (!place) continue;
    places.push_back(*place);
    rekeys.push_back(row + 1);
  }
  if (places.empty()) return;

  const auto old = writer.staging().fetcher().Fetch(columns.fields, places);
  const auto stored_orders = old->GetColumnByName(order_by);
  const auto given_orders = changes.rows->GetColumnByName(order_by);
  const int width = stored_orders->type()->byte_width();
  std::string orders(rekeys.size() * width, '\0');
  std::vector<uint32_t> kept;
  for (uint32_t at = 0; at < rekeys.size(); ++at) {
    const int64_t stored = OrderAt(*stored_orders->data(), at).value_or(0);
    const int64_t order = OrderAt(*given_orders->data(), rekeys[at] - 1).value_or(stored) - 1;
    std::memcpy(&orders[at * width], &order, width);
    if (stored <= order + 1) kept.push_back(at);
  }
  arrow::ArrayVector cells = old->columns();
  for (const int column : columns.key)
    cells[column] = Take(changes.rows->GetColumnByName(columns.fields[column].name), rekeys);
  cells[columns.Find(order_by).value()] = arrow::MakeArray(
      arrow::ArrayData::Make(stored_orders->type(), old->num_rows(),
                             {nullptr, arrow::Buffer::FromString(std::move(orders))}));
  writer.Stage(ChangeBatch::Upserts(
      Take(arrow::RecordBatch::Make(old->schema(), old->num_rows(), std::move(cells)), kept)));
}

}  // namespace

void StageInOrder(TableWriter& writer, const ChangeBatch& changes) {
  const std::vector<Op>& ops = changes.ops;
  if (!std::ranges::contains(ops, Op::kTruncate) && !std::ranges::contains(ops, Op::kRekey))
    return writer.Stage(changes);

  // Changes of key wait for the others, as long as none of those bears on an old key.
  const std::vector<KeyHash> hashes =
      HashKeys(*changes.rows, KeyWithin(writer.table().schema(), *changes.rows));
  std::vector<uint32_t> plain;
  std::vector<uint32_t> deletes;
  std::set<KeyHash> old_keys;
  std::set<KeyHash> new_keys;
  const auto flush = [&] {
    if (!plain.empty()) writer.Stage(changes.Select(std::exchange(plain, {})));
    if (deletes.empty()) return;
    CarryOver(writer, changes, hashes, deletes);
    writer.Stage(changes.Select(std::exchange(deletes, {})));
    old_keys.clear();
    new_keys.clear();
  };
  for (uint32_t row = 0; row < ops.size(); ++row) {
    const bool rekeys = row + 1 < ops.size() && ops[row + 1] == Op::kRekey;
    if (ops[row] == Op::kTruncate || old_keys.contains(hashes[row]) ||
        deletes.size() == kMaxRekeysAtOnce ||
        (rekeys && (new_keys.contains(hashes[row]) || old_keys.contains(hashes[row + 1]))))
      flush();
    if (ops[row] == Op::kTruncate) {
      Truncate(writer, changes.Slice(row, row + 1));
    } else if (rekeys) {
      deletes.push_back(row);
      old_keys.insert(hashes[row]);
      new_keys.insert(hashes[++row]);
    } else {
      plain.push_back(row);
    }
  }
  flush();
}

}  // namespace headwater
