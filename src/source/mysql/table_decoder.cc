#include "source/mysql/table_decoder.h"

#include <algorithm>
#include <format>
#include <utility>

#include "client/mysql/json_diff.h"
#include "source/mysql/shape_change.h"

namespace headwater::mysql {
namespace {

using Kind = Cell::Kind;

constexpr size_t kMapIdSize = 8;

}  // namespace

TableDecoder::TableDecoder(StreamedTable streamed)
    : streamed_(std::move(streamed)),
      rows_(streamed_.table),
      gatherer_(streamed_.handle, rows_),
      before_(streamed_.table->columns.size()),
      after_(before_.size()),
      edited_(before_.size()) {
  const std::vector<Layout>& earlier = shape().earlier;
  while (layout_ < earlier.size() && position().cursor.Has(earlier[layout_].until)) ++layout_;
}

void TableDecoder::PassRedefinition(const Transaction& transaction) {
  if (!shape().as_of.Has(transaction)) return gatherer_.Reshape({});
  const std::vector<Layout>& earlier = shape().earlier;
  if (layout_ == earlier.size() || !shape().as_of.AreSame(earlier[layout_].until, transaction))
    return;
  ++layout_;
  bound_.clear();
}

// The statements in the log have told the columns of this time, and the map must agree.
bool TableDecoder::Bind(const Event& map) {
  if (map.body.substr(kMapIdSize) == bound_) return true;
  bound_.clear();
  map_ = TableMap::Parse(map);
  places_.clear();
  misspelt_.clear();
  const std::vector<Column>& layout =
      layout_ < shape().earlier.size() ? shape().earlier[layout_].columns : shape().table.columns;
  if (layout.size() != map_.columns.size() ||
      (!map_.names.empty() &&
       !std::ranges::equal(map_.names, layout, {}, FoldCase,
                           [](const Column& column) { return FoldCase(column.name); }))) {
    return false;
  }
  for (const SourceColumn& column : streamed_.table->columns) {
    if (!BindColumn(column, layout)) return false;
  }
  bound_ = map.body.substr(kMapIdSize);
  return true;
}

bool TableDecoder::BindColumn(const SourceColumn& column, const std::vector<Column>& layout) {
  const auto then = std::ranges::find(layout, column.id, &Column::id);
  Place& place = places_.emplace_back();
  if (then == layout.end()) return true;
  place = {then - layout.begin(), &*then};
  CellForm& form = map_.columns[*place.index];
  if (!Widens(then->type, column.type) || !Stores(form, then->type)) return false;
  const std::vector<std::string>& labels = then->type.labels;
  const auto may_misspell = std::bind_front(&ColumnType::MayMisspell, &then->type);
  if (form.labels.empty()) {
    form.labels = labels;
    if (std::ranges::any_of(labels, may_misspell)) misspelt_.push_back(places_.size() - 1);
    return true;
  }
  std::string scratch;
  for (std::string& label : form.labels) {
    if (column.charset) label = std::string(column.charset->ToUtf8(label, scratch).value_or(label));
  }
  return std::ranges::equal(labels, form.labels,
                            [&](const std::string& known, const std::string& logged) {
                              return known == logged || may_misspell(known);
                            });
}

int64_t TableDecoder::AddRows(const Event& map, const Event& rows) {
  if (!Bind(map)) {
    gatherer_.Reshape({std::format(
        "the binlog holds rows of {} in a form that no statement in it explains", name())});
    return 0;
  }
  const int64_t start = rows_.size();
  for (RowImages images(rows, map_); images.Next(image_before_, image_after_);) {
    if (images.has_before()) {
      Project(image_before_, before_);
      CheckHasKey();
    }
    if (images.has_after()) Project(image_after_, after_);
    if (!images.has_after()) {
      rows_.Append(Op::kDelete, before_);
    } else if (images.has_before()) {
      AppendUpdate();
    } else {
      AppendInsert();
    }
  }
  return rows_.size() - start;
}

void TableDecoder::Project(const std::vector<Cell>& image, std::vector<Cell>& cells) const {
  for (size_t at = 0; at < cells.size(); ++at)
    cells[at] = places_[at].index ? image[*places_[at].index] : Cell{Kind::kNull};
}

// A minimal image leaves out what took its default. A cell that stays absent has the row read,
// or the whole table if it is in the key.
void TableDecoder::AppendInsert() {
  for (size_t at = 0; at < after_.size(); ++at) {
    if (after_[at].kind != Kind::kAbsent) continue;
    const Column& then = *places_[at].then;
    if (then.default_kind == Column::Default::kNull) after_[at] = {Kind::kNull};
    if (then.default_kind == Column::Default::kText) after_[at] = {Kind::kText, then.default_text};
  }
  if (std::ranges::any_of(streamed_.table->schema.key,
                          [&](int key) { return after_[key].kind == Kind::kAbsent; }))
    return gatherer_.NoteUnlogged();
  gatherer_.NoteInsert();
  rows_.Append(OmitMisspeltLabels() ? Op::kReread : Op::kUpsert, after_);
}

void TableDecoder::AppendUpdate() {
  bool is_told = true;
  for (size_t at = 0; at < after_.size(); ++at) is_told &= Complete(at);
  is_told &= !OmitMisspeltLabels();
  if (std::ranges::all_of(streamed_.table->schema.key,
                          [&](int key) { return before_[key].bytes == after_[key].bytes; })) {
    return rows_.Append(is_told ? Op::kUpsert : Op::kReread, after_);
  }
  rows_.Append(Op::kDelete, before_);
  gatherer_.NoteInsert();
  rows_.Append(is_told ? Op::kRekey : Op::kReread, after_);
}

// Fills in a cell of the new row from the old one. Returns false if only the source can tell it.
bool TableDecoder::Complete(size_t column) {
  Cell& cell = after_[column];
  const Cell& old = before_[column];
  if (cell.kind == Kind::kAbsent) cell = old;
  if (cell.kind != Kind::kEdits) return true;
  if (cell.bytes.empty()) {
    cell = old;
    return true;
  }
  CellBuffer& text = edited_[column];
  text.Truncate(0);
  const bool is_told = old.kind == Kind::kStored && PrintEditedJson(old.bytes, cell.bytes, text);
  cell = is_told ? Cell{Kind::kText, text.view()} : Cell();
  return is_told;
}

// Returns whether there were any.
bool TableDecoder::OmitMisspeltLabels() {
  bool any = false;
  for (const size_t column : misspelt_) {
    Cell& cell = after_[column];
    if (cell.kind != Kind::kStored) continue;
    const ColumnType& type = places_[column].then->type;
    std::string text;
    PrintStored(type, *cell.form, cell.bytes, text);
    if (!type.MayMisspell(text)) continue;
    cell = {};
    any = true;
  }
  return any;
}

void TableDecoder::CheckHasKey() const {
  for (const int key : streamed_.table->schema.key) {
    if (before_[key].kind != Kind::kAbsent) continue;
    throw Error(ErrorKind::kInput,
                std::format("a minimal row image names a row of {} by its primary key, which is "
                            "not the config's key",
                            name()),
                "Remove `key` from the config, or have every session use binlog_row_image = FULL. "
                "Then run `headwater resync`.");
  }
}

}  // namespace headwater::mysql
