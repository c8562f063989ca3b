#include "sync/column_map.h"

#include <arrow/api.h>
#include <arrow/compute/cast.h>

#include <algorithm>
#include <format>
#include <ranges>
#include <set>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "model/columns.h"
#include "model/table_name.h"
#include "table/definition.h"

namespace headwater {
namespace {

// A peer's column, as it is by now.
struct Use {
  std::string_view shard;
  const MappedColumn* column = nullptr;
};

// A column of the lake.
struct Slot {
  std::string known_as;  // To the maps. Empty for a new one.
  std::string former;    // The field that it continues. Empty for a new field.
  Type type;
  std::vector<Use> uses;
  const MappedColumn* own = nullptr;
  std::string name;

  bool IsCalled(std::string_view text) const {
    return std::ranges::any_of(uses, [&](const Use& use) { return use.column->name == text; });
  }
  const MappedColumn* any_column() const {
    return own != nullptr || uses.empty() ? own : uses.front().column;
  }
};

const MappedColumn* FindLive(const ColumnMap& map, const auto& value, auto member) {
  for (const MappedColumn& column : map.columns) {
    if (!column.dropped && column.*member == value) return &column;
  }
  return nullptr;
}

std::string KeyText(const ColumnMap& map) {
  std::string text;
  for (const std::string& name : std::set(map.key.begin(), map.key.end())) {
    if (name != kShardColumn) text += (text.empty() ? "" : ", ") + QuoteIdentifier(name);
  }
  return text;
}

class Fitting {
 public:
  Fitting(const Schema& lake, const FitRequest& request) : lake_(lake), request_(request) {
    for (const Field& field : lake.fields) {
      by_name_[field.name] = slots_.size();
      slots_.push_back({field.name, field.name, Type::Parse(field.type.ToString())});
    }
    for (const Peer& peer : request.peers) {
      for (const MappedColumn& column : peer.has->columns) {
        const MappedColumn* now =
            peer.wants != nullptr ? FindLive(*peer.wants, column.id, &MappedColumn::id) : &column;
        if (!column.dropped && now != nullptr) SlotOf(column).uses.push_back({peer.shard, now});
      }
    }
  }

  ColumnFit Run() && {
    const std::vector<MappedColumn>& columns = request_.wanted.columns;
    for (const MappedColumn& column : columns) {
      if (const MappedColumn* old = Before(column)) SlotOf(*old).own = &column;
    }
    for (const MappedColumn& column : columns) Place(column);
    for (size_t at = 0; at < lake_.fields.size(); ++at) {
      if (slots_[at].own != nullptr) FitType(at);
    }
    FitKey();
    if (!request_.keeps_columns)
      std::erase_if(slots_, [](const Slot& slot) { return slot.any_column() == nullptr; });
    Order();
    Name();
    Describe();
    return std::move(fit_);
  }

 private:
  Slot& SlotOf(const MappedColumn& column) { return slots_[by_name_.at(column.lake_name)]; }

  const MappedColumn* Before(const MappedColumn& column) const {
    if (request_.before == nullptr) return nullptr;
    return request_.same_ids ? FindLive(*request_.before, column.id, &MappedColumn::id)
                             : FindLive(*request_.before, column.name, &MappedColumn::name);
  }

  // The free slot that the peers, or else the lake, know by the column's name.
  Slot* Namesake(const MappedColumn& column) {
    for (Slot& slot : slots_) {
      if (slot.own == nullptr && slot.IsCalled(column.name)) return &slot;
    }
    const auto named = by_name_.find(column.name);
    if (request_.before != nullptr || named == by_name_.end()) return nullptr;
    Slot& slot = slots_[named->second];
    return slot.own == nullptr && slot.uses.empty() ? &slot : nullptr;
  }

  void Place(const MappedColumn& column) {
    const MappedColumn* const old = Before(column);
    if (old != nullptr && old->name == column.name) return;
    Slot* const namesake = Namesake(column);
    if (old != nullptr) {
      // A shard that has only the new name joined after the rename, which made a second column.
      Slot& current = SlotOf(*old);
      if (namesake == nullptr || std::ranges::all_of(namesake->uses, [&](const Use& use) {
            return std::ranges::contains(current.uses, use.shard, &Use::shard);
          })) {
        return;
      }
      current.own = nullptr;
      fit_.needs_copy = true;
    }
    if (namesake == nullptr) {
      slots_.push_back({.type = column.type, .own = &column});
      return;
    }
    namesake->own = &column;
    fit_.needs_copy |= request_.before != nullptr &&
                       std::ranges::contains(request_.before->columns, namesake->known_as,
                                             &MappedColumn::lake_name);
  }

  void FitType(size_t at) {
    Slot& slot = slots_[at];
    const Type& type = slot.own->type;
    if (slot.type.PromotesTo(type)) {
      slot.type = type;
      return;
    }
    const auto other =
        std::ranges::find_if(slot.uses, [&](const Use& use) { return use.column->type != type; });
    const MappedColumn* const old = Before(*slot.own);
    if (type.PromotesTo(slot.type) &&
        (other != slot.uses.end() || old == nullptr || old->type == type))
      return;
    if (other != slot.uses.end()) {
      throw ShardsDisagree(std::format("the column \"{}\": it is {} in {}, and {} in {}",
                                       slot.own->name, type.ToString(), request_.shard,
                                       other->column->type.ToString(), other->shard));
    }
    fit_.all_need_copies = true;
    Slot replaced{.former = std::exchange(slot.former, ""), .type = std::exchange(slot.type, type)};
    slots_.push_back(std::move(replaced));
  }

  void FitKey() {
    std::set<std::string> key;
    for (const Slot& slot : slots_) {
      if (slot.own != nullptr && std::ranges::contains(request_.wanted.key, slot.own->name))
        key.insert(slot.known_as);
    }
    same_key_ = key.size() == lake_.key.size() && std::ranges::all_of(lake_.key, [&](int column) {
                  return key.contains(lake_.fields[column].name);
                });
    if (same_key_) return;
    for (const Peer& peer : request_.peers) {
      const std::string theirs = KeyText(peer.wants != nullptr ? *peer.wants : *peer.has);
      if (theirs == KeyText(request_.wanted)) continue;
      throw ShardsDisagree(std::format("the key: it is ({}) in {}, and ({}) in {}",
                                       KeyText(request_.wanted), request_.shard, theirs,
                                       peer.shard));
    }
    fit_.all_need_copies = !lake_.fields.empty();
  }

  // Ours come last. A lone shard decides the order of the others.
  void Order() {
    const bool alone = request_.peers.empty() && !request_.keeps_columns;
    std::ranges::stable_sort(slots_, {}, [&](const Slot& slot) {
      const MappedColumn* const column = slot.any_column();
      return std::pair(column != nullptr && column->id < 0,
                       alone ? slot.own - request_.wanted.columns.data() : 0);
    });
  }

  // Names in use stay. Then come new names, and last those of columns that no shard has any more.
  void Name() {
    std::set<std::string> taken;
    const auto give = [&](Slot& slot, const std::string& name) {
      slot.name = name;
      for (int suffix = 2; !taken.insert(slot.name).second; ++suffix)
        slot.name = std::format("{}_{}", name, suffix);
    };
    for (Slot& slot : slots_) {
      if (slot.IsCalled(slot.known_as) || (slot.own != nullptr && slot.own->name == slot.known_as))
        give(slot, slot.known_as);
    }
    for (Slot& slot : slots_) {
      if (slot.name.empty() && slot.any_column() != nullptr) give(slot, slot.any_column()->name);
    }
    for (Slot& slot : slots_) {
      if (slot.name.empty()) give(slot, slot.former);
    }
  }

  void Describe() {
    fit_.map = request_.wanted;
    Schema& schema = fit_.lake.columns;
    for (const Slot& slot : slots_) {
      schema.fields.push_back({slot.name, slot.type});
      fit_.lake.former_names.push_back(slot.former);
      fit_.changes_lake |=
          schema.fields.size() > lake_.fields.size() || slot.former != slot.name ||
          slot.name != lake_.fields[schema.fields.size() - 1].name ||
          slot.type.ToString() != lake_.fields[schema.fields.size() - 1].type.ToString();
      if (!slot.known_as.empty()) fit_.renames[slot.known_as] = slot.name;
      if (slot.own != nullptr) {
        fit_.map.columns[slot.own - request_.wanted.columns.data()].lake_name = slot.name;
      } else if (request_.before != nullptr &&
                 std::ranges::contains(request_.before->columns, slot.known_as,
                                       &MappedColumn::lake_name)) {
        fit_.map.columns.push_back({.type = slot.type, .lake_name = slot.name, .dropped = true});
      }
    }
    for (size_t at = 0; at < fit_.map.key.size(); ++at) {
      const std::string& name =
          same_key_ ? fit_.renames.at(lake_.fields[lake_.key[at]].name)
                    : FindLive(fit_.map, fit_.map.key[at], &MappedColumn::name)->lake_name;
      schema.key.push_back(schema.Find(name).value());
      schema.fields[schema.key.back()].required = true;
    }
    fit_.changes_lake |= !same_key_ || schema.fields.size() != lake_.fields.size();
  }

  const Schema& lake_;
  const FitRequest& request_;
  std::vector<Slot> slots_;
  std::map<std::string_view, size_t> by_name_;  // Until the slots are ordered.
  bool same_key_ = true;
  ColumnFit fit_;
};

}  // namespace

void ColumnMap::RenameInLake(const std::map<std::string, std::string>& names) {
  std::erase_if(columns, [&](const auto& column) { return !names.contains(column.lake_name); });
  for (MappedColumn& column : columns) column.lake_name = names.at(column.lake_name);
}

Error ShardsDisagree(const std::string& on_what) {
  return {ErrorKind::kInput, "the shards disagree on " + on_what,
          "Make the shards alike, and this one goes on by itself. The others are not held up."};
}

ColumnFit FitColumns(const Schema& lake, const FitRequest& request) {
  return Fitting(lake, request).Run();
}

Projection::Projection(const ColumnMap& map, const Schema& lake, std::string shard)
    : schema_(ToArrow(lake)), sources_(lake.fields.size(), kNone), shard_(std::move(shard)) {
  std::map<std::string_view, int> places;
  for (const auto& [at, field] : std::views::enumerate(lake.fields)) places[field.name] = at;
  for (const auto& [at, column] : std::views::enumerate(map.columns)) {
    if (column.dropped) continue;
    sources_[places.at(column.lake_name)] =
        column.id < 0 && column.name == kShardColumn ? kShard : static_cast<int>(at);
    filled_.push_back(column.lake_name);
  }
}

ChangeBatch Projection::Apply(ChangeBatch changes) const {
  arrow::ArrayVector columns;
  auto absent = std::exchange(changes.absent, {});
  for (const auto& [at, source] : std::views::enumerate(sources_)) {
    const auto& type = schema_->field(at)->type();
    if (source == kShard) {
      columns.push_back(
          Ok(arrow::MakeArrayFromScalar(arrow::StringScalar(shard_), changes.size())));
    } else if (source == kNone) {
      columns.push_back(Ok(arrow::MakeArrayOfNull(type, changes.size())));
    } else {
      columns.push_back(changes.rows->column(source));
      if (!columns.back()->type()->Equals(type)) {
        UseArrowCompute();
        columns.back() = Ok(arrow::compute::Cast(*columns.back(), type));
      }
      if (auto rows = absent.extract(source)) changes.absent[at] = std::move(rows.mapped());
    }
  }
  changes.rows = arrow::RecordBatch::Make(schema_, changes.size(), std::move(columns));
  return changes;
}

}  // namespace headwater
