#include "source/mysql/log_decoder.h"

#include <algorithm>
#include <format>
#include <ranges>
#include <utility>

namespace headwater::mysql {
namespace {

using Kind = LogWalker::Step::Kind;

// What a transaction and a cell cost beside their bytes in the log.
constexpr int64_t kTransactionBytes = 64;
constexpr int64_t kCellBytes = 8;

// A table gets a new id each time that the server opens it.
constexpr size_t kMaxMapsKept = 10'000;

bool SetsOff(const Cascade& cascade, const Event& map_event, const Event& rows) {
  if (rows.type == EventType::kDeleteRows) return cascade.on_delete;
  if (rows.type == EventType::kWriteRows) return false;
  if (cascade.on_update.empty()) return false;
  const TableMap map = TableMap::Parse(map_event);
  std::vector<Cell> before;
  std::vector<Cell> after;
  for (RowImages images(rows, map); images.Next(before, after);) {
    for (const size_t at : cascade.on_update) {
      if (at >= after.size() ||
          (after[at].kind != Cell::Kind::kAbsent &&
           (after[at].kind != before[at].kind || after[at].bytes != before[at].bytes))) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace

LogDecoder::LogDecoder(StreamPlan plan) : plan_(std::move(plan)) {
  for (const StreamedTable& streamed : plan_.tables) {
    TableDecoder& table = tables_.emplace_back(streamed);
    const CatalogTable& catalog = table.shape().table;
    audiences_[Folded(catalog.name, plan_.dialect.folds_names)].followers.push_back(&table);
    for (const Cascade& cascade : catalog.cascades)
      audiences_[Folded(cascade.parent, plan_.dialect.folds_names)].children.emplace_back(&table,
                                                                                          &cascade);
  }
  Restart(plan_.start);
}

void LogDecoder::Restart(Cursor start) {
  walker_.emplace(std::move(start), plan_.dialect);
  leaders_.clear();
  touched_.clear();
  last_.reset();
  is_out_of_order_ = false;
  for (TableDecoder& table : tables_) {
    const Bookmark& position = table.position();
    if (table.gatherer().has_ended() || walker_->cursor().Has(position.cursor)) continue;
    Leaders& leaders = leaders_[std::string(position.ToPosition().bookmark())];
    leaders.position = &position;
    leaders.tables.push_back(&table);
    leaders.is_confirmed = !position.last;
  }
}

void LogDecoder::Put(std::string_view event) {
  walker_->Put(event);
  has_heard_ = true;
}

bool LogDecoder::Step() {
  const std::optional<LogWalker::Step> step = walker_->Next();
  if (!step) return false;
  bytes_ += std::ssize(step->event.body);
  switch (step->kind) {
    case Kind::kBegin:
      Begin(step->bytes);
      break;
    case Kind::kTableMap:
      Map(step->event);
      break;
    case Kind::kRows:
      AddRows(step->event);
      break;
    case Kind::kStatement:
      AddStatement(walker_->statement());
      break;
    case Kind::kPrepare:
      Prepare();
      break;
    case Kind::kEnd:
      End();
  }
  return true;
}

void LogDecoder::Begin(uint64_t bytes) {
  const Cursor& cursor = walker_->cursor();
  mark_ = cursor.MarkOf(walker_->transaction());
  // What is whole should not have to wait for a large transaction.
  is_urgent_ |= bytes_ > 0 && std::cmp_greater_equal(
                                  bytes, plan_.batch_bytes - std::min(bytes_, plan_.batch_bytes));
  for (Leaders& leaders : leaders_ | std::views::values) {
    if (!leaders.is_confirmed) Confirm(leaders);
    is_out_of_order_ |= !leaders.position->cursor.Has(walker_->transaction()) &&
                        !cursor.Has(leaders.position->cursor);
  }
}

void LogDecoder::Confirm(Leaders& leaders) {
  const Transaction& now = walker_->transaction();
  const Transaction& last = *leaders.position->last;
  const bool is_same = walker_->cursor().AreSame(now, last);
  if (!is_same && now.start <= last.start) return;
  leaders.is_confirmed = true;
  if (is_same && now.committed_at == last.committed_at) return;
  for (TableDecoder* table : leaders.tables) {
    table->gatherer().Fail(
        {ErrorKind::kInput,
         std::format("a gap in the log: before this table's position {} it is not the log that was "
                     "read, as after a restore from a backup",
                     leaders.position->cursor.ToString())});
  }
  is_urgent_ = true;
}

void LogDecoder::Map(const Event& map) {
  Mapped& mapped = maps_[TableIdOf(map)];
  if (mapped.body == map.body) return;
  const auto audience = audiences_.find(Folded(TableMap::NameOf(map), plan_.dialect.folds_names));
  mapped = {std::string(map.body), audience == audiences_.end() ? nullptr : &audience->second};
}

void LogDecoder::AddRows(const Event& rows) {
  constexpr uint64_t kNoTable = 0xffff'ffff'ffff;  // Of an event that only ends a statement.
  const uint64_t id = TableIdOf(rows);
  const auto mapped = maps_.find(id);
  if (mapped == maps_.end() && id != kNoTable)
    throw Error(ErrorKind::kInput, "rows come with no map of their table");
  if (mapped == maps_.end() || mapped->second.audience == nullptr) return;
  const Event map{.body = mapped->second.body};
  for (TableDecoder* table : mapped->second.audience->followers) {
    if (!Touch(*table)) continue;
    try {
      bytes_ += table->AddRows(map, rows) * std::ssize(table->shape().read) * kCellBytes;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kInput) throw;
      Fail(*table, error.what(), error.remedy());
    }
    is_urgent_ |= table->gatherer().has_ended();
  }
  for (const auto& [table, cascade] : mapped->second.audience->children) {
    if (table->Admits(walker_->transaction()) && SetsOff(*cascade, map, rows) && Touch(*table))
      table->gatherer().NoteUnlogged();
  }
}

void LogDecoder::AddStatement(const Statement& statement) {
  if (statement.kind == Statement::Kind::kRollback ||
      statement.kind == Statement::Kind::kRollbackToSavepoint) {
    for (TableDecoder* table : touched_) table->gatherer().NoteUnlogged();
  }
  if (statement.kind == Statement::Kind::kXaRollback) harmless_.erase(statement.xid);
  if (statement.kind == Statement::Kind::kXaCommit && harmless_.erase(statement.xid) == 0) {
    for (TableDecoder& table : tables_) {
      if (Touch(table)) table.gatherer().NoteUnlogged();
    }
  }
  if (statement.indirection) plan_.indirections.insert(*statement.indirection);
  const auto is_indirect = [this](const TableName& name) {
    return plan_.indirections.contains({name});
  };
  const auto fires = [this](const Effect& effect) {
    return effect.kind == Effect::Kind::kWrite &&
           plan_.indirections.contains({effect.table, /*is_trigger=*/true});
  };
  if (statement.kind == Statement::Kind::kUnknown ||
      std::ranges::any_of(statement.mentions, is_indirect) ||
      std::ranges::any_of(statement.effects, fires)) {
    for (TableDecoder& table : tables_) FailForStatement(table);
  }
  for (const Effect& effect : statement.effects) {
    for (auto entry = audiences_.lower_bound(effect.table);
         entry != audiences_.end() && effect.IsOn(entry->first); ++entry)
      AddEffect(effect, entry->second);
  }
}

// The last statement was its XA END.
void LogDecoder::Prepare() {
  for (TableDecoder* table : touched_)
    Fail(*table, "an XA transaction changes it in two phases, which Headwater does not follow");
  if (std::ranges::none_of(tables_, [this](const TableDecoder& table) {
        return table.position().cursor.Has(walker_->transaction());
      })) {
    harmless_.insert(walker_->statement().xid);
  }
}

void LogDecoder::AddEffect(const Effect& effect, const Audience& audience) {
  for (TableDecoder* table : audience.followers) {
    if (effect.redefines()) table->PassRedefinition(walker_->transaction());
    if (effect.kind == Effect::Kind::kWrite) FailForStatement(*table);
    if (effect.kind == Effect::Kind::kTruncate && Touch(*table)) table->AddTruncate();
    if (effect.kind == Effect::Kind::kMayTruncate && Touch(*table))
      table->gatherer().NoteUnlogged();
  }
  for (TableDecoder* table : audience.children | std::views::keys) {
    if (effect.redefines()) table->PassRedefinition(walker_->transaction());
    if (effect.kind == Effect::Kind::kWrite && Touch(*table)) table->gatherer().NoteUnlogged();
  }
  is_urgent_ |= effect.redefines();
}

void LogDecoder::End() {
  MarkTouched();
  touched_.clear();
  last_ = walker_->transaction();
  bytes_ += kTransactionBytes;
  std::erase_if(leaders_, [this](const auto& entry) {
    return entry.second.is_confirmed && walker_->cursor().Has(entry.second.position->cursor);
  });
  is_out_of_order_ &= !leaders_.empty();
  is_urgent_ |= is_in_pieces_ && !is_out_of_order_;
  if (maps_.size() > kMaxMapsKept) maps_.clear();
}

// Whether the table takes the open transaction's changes.
bool LogDecoder::Touch(TableDecoder& table) {
  if (!table.Admits(walker_->transaction())) return false;
  touched_.insert(&table);
  return true;
}

void LogDecoder::MarkTouched() {
  for (TableDecoder* table : touched_) table->gatherer().Mark(mark_);
}

void LogDecoder::Fail(TableDecoder& table, const std::string& cause, const std::string& remedy) {
  table.gatherer().Fail(
      {ErrorKind::kInput, std::format("at {}: {}", walker_->Place(), cause), remedy});
  is_urgent_ = true;
}

void LogDecoder::FailForStatement(TableDecoder& table) {
  if (!table.Admits(walker_->transaction())) return;
  Fail(table, std::format("a change that may reach {} is logged as a statement, by a session whose "
                          "binlog_format is not ROW",
                          table.name()));
}

std::optional<Delivery> LogDecoder::Take() {
  const bool is_piece = is_midway();
  MarkTouched();
  bytes_ = 0;
  is_urgent_ = false;
  Delivery delivery{.committed_at = last_ ? last_->committed_at : Timestamp()};
  for (TableDecoder& table : tables_) {
    if (std::optional<TableChanges> changes = table.gatherer().Take())
      delivery.tables.push_back(*std::move(changes));
  }
  const Cursor& cursor = walker_->cursor();
  const bool has_news =
      !delivery.tables.empty() ||
      (!is_piece && (is_in_pieces_ || (has_heard_ && delivered_ != cursor.offset())));
  if (!has_news) return std::nullopt;
  is_in_pieces_ = is_piece;
  if (!is_piece) {
    delivered_ = cursor.offset();
    delivery.reached = Bookmark{cursor, last_}.ToPosition();
  }
  return delivery;
}

std::optional<Cursor> LogDecoder::Abandon(const Error& damage) {
  const Error error(ErrorKind::kInput, std::format("the binlog cannot be read at {}: {}",
                                                   walker_->Place(), damage.what()));
  std::optional<Cursor> start;
  for (TableDecoder& table : tables_) {
    const Cursor own = table.position().StreamStart();
    if (!own.Has(walker_->cursor()) || walker_->cursor().Has(own)) table.gatherer().Fail(error);
    if (!table.gatherer().has_ended()) start = start ? start->Intersection(own) : own;
  }
  Restart(start.value_or(walker_->cursor()));
  is_urgent_ = true;
  return start;
}

}  // namespace headwater::mysql
