#include "table/ordered_fold.h"

#include <arrow/api.h>

#include <algorithm>
#include <cstring>
#include <ranges>
#include <utility>

#include "base/arrow_status.h"

namespace headwater {
namespace {

using Kind = CellOrigin::Kind;

}  // namespace

std::optional<int64_t> OrderAt(const arrow::ArrayData& column, int64_t row) {
  if (column.IsNull(row)) return std::nullopt;
  return column.type->byte_width() == sizeof(int32_t) ? column.GetValues<int32_t>(1)[row]
                                                      : column.GetValues<int64_t>(1)[row];
}

// One key's row as the changes so far leave it.
struct OrderedFold::Row {
  CellOrders orders;
  CellOrigin stored;                    // Of the cells of `orders` that are not in `patched`.
  CellOrigin base;                      // Of the cells that are not in `orders`.
  std::map<FieldId, uint32_t> patched;  // The change that set each.
  bool deleted = false;
  bool changed = false;
};

OrderedFold::OrderedFold(AlignedBatch& batch, const Schema& schema, const TableRules& rules,
                         Intent intent)
    : batch_(batch),
      schema_(schema),
      rules_(rules),
      intent_(intent),
      order_column_(schema.Find(rules.order_by).value()),
      value_columns_(batch.named),
      sent_(batch.changes.size()) {
  const ChangeBatch& changes = batch.changes;
  const std::vector<KeyHash> hashes = HashKeys(*changes.rows, schema.key);
  by_key_ = SortByHash(hashes);
  for (uint32_t at = 0; at < by_key_.size(); ++at) {
    if (at + 1 < by_key_.size() && hashes[by_key_[at + 1]] == hashes[by_key_[at]]) continue;
    keys_.push_back(hashes[by_key_[at]]);
    ends_.push_back(at + 1);
  }

  if (rules.marks_deletes) value_columns_.push_back(schema.Find(kDeletedColumn).value());
  // A log's change that leaves nothing out is a whole row.
  std::vector<bool> patches(changes.size(),
                            intent != Intent::kReplace && intent != Intent::kFollow);
  if (intent == Intent::kFollow) {
    for (const uint32_t row : changes.absent | std::views::values | std::views::join)
      patches[row] = true;
  }
  if (std::ranges::contains(patches, true) || rules.marks_deletes) {
    for (const int column : value_columns_) {
      std::span<const uint32_t> absent;
      if (changes.absent.contains(column)) absent = changes.absent.at(column);
      const bool in_a_mark =
          rules.marks_deletes && (column == order_column_ || column == value_columns_.back());
      for (uint32_t row = 0; row < changes.size(); ++row) {
        if (!absent.empty() && absent.front() == row) {
          absent = absent.subspan(1);
        } else if (changes.ops[row] == Op::kDelete ? in_a_mark : patches[row]) {
          sent_[row].push_back(column);
        }
      }
    }
  }
  std::ranges::copy(batch.unnamed, std::back_inserter(value_columns_));
}

std::vector<CellOrders> OrderedFold::ReadOrders(std::span<const StoredRow> stored,
                                                RowFetcher& fetcher,
                                                const Tombstones& tombstones) const {
  std::vector<RowLocation> places;
  std::vector<KeyHash> rowless;
  for (const auto& [key, row] : std::views::zip(keys_, stored)) {
    if (row.place) {
      places.push_back(*row.place);
    } else {
      rowless.push_back(key);
    }
  }
  const auto fetched =
      fetcher.Fetch(std::array{schema_.fields[order_column_], schema_.fields.end()[-2]}, places);
  const arrow::BinaryArray encoded(fetched->column_data(1));
  const std::vector<int64_t> deleted_at = tombstones.Find(rowless);

  std::vector<CellOrders> orders;
  orders.reserve(keys_.size());
  auto next_delete = deleted_at.begin();
  int64_t next_row = 0;
  for (const StoredRow& row : stored) {
    orders.push_back(
        row.place ? CellOrders::Decode(
                        OrderAt(*fetched->column_data()[0], next_row).value_or(CellOrders::kNever),
                        encoded[next_row])
                  : CellOrders::Decode(*next_delete++, std::nullopt));
    next_row += row.place ? 1 : 0;
  }
  return orders;
}

void OrderedFold::Apply(uint32_t change, Row& row) {
  CellOrders& orders = row.orders;
  const arrow::ArrayData& given = *batch_.changes.rows->column_data()[order_column_];
  const int64_t order = given.IsNull(change) ? lent_orders_[change] =
                                                   orders.top == CellOrders::kNever ? 0 : orders.top
                                             : OrderAt(given, change).value_or(CellOrders::kNever);
  if (order < orders.base) return;
  const bool sets_all = sent_[change].empty();
  const bool deletes = sets_all && batch_.changes.ops[change] == Op::kDelete;
  if (sets_all) {
    orders.base = order;
    row.base = deletes ? CellOrigin() : CellOrigin{Kind::kBatch, change};
    std::erase_if(orders.cells, [order](const auto& cell) { return cell.second <= order; });
    std::erase_if(row.patched,
                  [&](const auto& cell) { return !orders.cells.contains(cell.first); });
    row.changed = true;
  }
  for (const int column : sent_[change]) {
    const FieldId field = schema_.fields[column].id;
    int64_t& last = orders.cells.try_emplace(field, order).first->second;
    if (order < last) continue;
    last = order;
    row.patched[field] = change;
    row.changed = true;
  }
  if (order >= orders.top) {
    orders.top = order;
    row.deleted = deletes;
  }
}

void OrderedFold::FillOrders() {
  auto& rows = batch_.changes.rows;
  const arrow::ArrayData& given = *rows->column_data()[order_column_];
  const int width = given.type->byte_width();
  std::string cells(given.buffers[1]->data_as<char>() + given.offset * width, given.length * width);
  for (const auto& [change, order] : lent_orders_)
    std::memcpy(&cells[change * width], &order, width);
  const auto filled = arrow::ArrayData::Make(
      given.type, given.length, {nullptr, arrow::Buffer::FromString(std::move(cells))});
  rows = Ok(rows->SetColumn(order_column_, rows->schema()->field(order_column_),
                            arrow::MakeArray(filled)));
}

void OrderedFold::SetOrigins(uint32_t key, const Row& row, Fold& fold) const {
  if (fold.origins.empty()) {
    std::vector<CellOrigin> as_sent;
    as_sent.reserve(fold.last.size());
    for (const uint32_t change : fold.last) as_sent.push_back({Kind::kBatch, change});
    for (const int column : value_columns_) fold.origins[column] = as_sent;
  }
  for (auto& [column, origins] : fold.origins) {
    const FieldId field = schema_.fields[column].id;
    origins[key] = row.base;
    if (!row.orders.cells.contains(field)) continue;
    const auto patch = row.patched.find(field);
    origins[key] =
        patch == row.patched.end() ? row.stored : CellOrigin{Kind::kBatch, patch->second};
  }
}

Fold OrderedFold::Finish(std::span<const StoredRow> stored, RowFetcher& fetcher,
                         Tombstones& tombstones) {
  using enum Fold::Outcome;
  std::vector<CellOrders> orders = ReadOrders(stored, fetcher, tombstones);
  Fold fold{.keys = keys_};
  std::vector<std::pair<uint32_t, Row>> mixed;
  std::vector<std::optional<std::string>> encoded(batch_.changes.size());
  std::vector<Tombstones::Entry> deletes;
  const Timestamp now = Now();
  for (uint32_t key = 0, at = 0; key < keys_.size(); ++key) {
    const CellOrigin origin = stored[key].place ? CellOrigin{Kind::kStored, key} : CellOrigin();
    Row row{.orders = std::move(orders[key]), .stored = origin, .base = origin};
    for (; at < ends_[key]; ++at) Apply(by_key_[at], row);

    const bool whole = row.orders.cells.empty() && row.base.kind == Kind::kBatch;
    fold.last.push_back(whole ? row.base.index : by_key_[at - 1]);
    fold.outcomes.push_back(!row.changed ? kUnchanged : row.deleted ? kDelete : kRow);
    if (fold.outcomes.back() == kDelete) deletes.push_back({keys_[key], row.orders.top, now});
    if (fold.outcomes.back() != kRow || whole) continue;
    encoded[fold.last.back()] = row.orders.Encode();
    mixed.emplace_back(key, std::move(row));
  }
  for (const auto& [key, row] : mixed) SetOrigins(key, row, fold);
  tombstones.Add(deletes);
  if (!lent_orders_.empty()) FillOrders();

  arrow::BinaryBuilder builder;
  for (const auto& cell : encoded) Ok(cell ? builder.Append(*cell) : builder.AppendNull());
  auto& rows = batch_.changes.rows;
  const int column = rows->num_columns() - 1;
  rows = Ok(rows->SetColumn(column, rows->schema()->field(column), Ok(builder.Finish())));
  return fold;
}

}  // namespace headwater
