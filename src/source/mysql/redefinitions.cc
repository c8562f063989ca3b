#include "source/mysql/redefinitions.h"

#include <algorithm>
#include <format>

namespace headwater::mysql {

std::vector<Redefinition> Redefinitions::Between(const Cursor& from, const Cursor& until,
                                                 std::span<const TableName> tables) {
  if (from.Has(until)) return {};
  if (!dump_ || !from.Has(from_)) {
    Close();
    from_ = from;
    walker_.emplace(from, dialect_);
    dump_.emplace(login_, from, stop_);
  }
  try {
    ReadUntil(until);
  } catch (const Error& error) {
    Close();
    throw error.About("the binlog cannot be read at " + walker_->Place());
  }
  std::vector<Redefinition> wanted;
  std::ranges::copy_if(found_, std::back_inserter(wanted), [&](const Redefinition& each) {
    return !from.Has(each.transaction) && until.Has(each.transaction) &&
           std::ranges::any_of(tables, [&](const TableName& table) {
             return each.effect.IsOn(Folded(table, dialect_.folds_names));
           });
  });
  return wanted;
}

void Redefinitions::ReadUntil(const Cursor& until) {
  while (walker_->is_inside() || !walker_->cursor().Has(until)) {
    walker_->Put(dump_->Read());
    while (const std::optional<LogWalker::Step> step = walker_->Next()) {
      if (step->kind != LogWalker::Step::Kind::kStatement) continue;
      for (const Effect& effect : walker_->statement().effects) {
        if (effect.redefines()) found_.push_back({walker_->transaction(), effect});
      }
    }
  }
}

void Redefinitions::Close() {
  dump_.reset();
  found_.clear();
}

}  // namespace headwater::mysql
