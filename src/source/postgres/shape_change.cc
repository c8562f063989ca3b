#include "source/postgres/shape_change.h"

#include <algorithm>
#include <format>
#include <map>
#include <set>
#include <utility>

namespace headwater::postgres {
namespace {

using enum Continuity;

template <typename Items>
const Items::value_type* FindNumber(const Items& columns, int number) {
  const auto found = std::ranges::find(columns, number, &Items::value_type::number);
  return found == columns.end() ? nullptr : &*found;
}

class Comparison {
 public:
  Comparison(const Shape& before, const Shape& now, const CatalogTable& table)
      : before_(before), now_(now), table_(table) {}

  ShapeChange Run() && {
    if (now_.oid() != before_.oid()) {
      Note(kBroken, "{} was replaced by another table", now_.name);
      return change_;
    }
    const std::optional<uint32_t> truncation =
        table_.self().is_partitioned() ? ComparePartitions() : std::nullopt;
    rewritten_ |= table_.self().filenode != before_.relations.front().filenode;
    for (const Shape::Column& old : before_.columns) CompareColumn(old);
    for (const Shape::Column& column : now_.columns) {
      if (FindNumber(before_.columns, column.number) == nullptr) CompareNewColumn(column);
    }
    CompareKey();
    if (rewritten_) CompareRewrite();
    if (truncation && (change_.continuity != kWhole || now_.layout != before_.layout)) {
      Note(kNeedsCopy, "{}", PartitionRewritten(now_.name));
    } else {
      change_.truncation = truncation;
    }
    return change_;
  }

 private:
  template <typename... Arguments>
  void Note(Continuity continuity, std::format_string<Arguments...> text, Arguments&&... values) {
    change_.continuity = std::max(change_.continuity, continuity);
    change_.causes.push_back(std::format(text, std::forward<Arguments>(values)...));
  }

  std::string Title(const Shape::Column& column) const {
    return std::format("column {} of {}", QuoteIdentifier(column.name), now_.name);
  }

  void CompareColumn(const Shape::Column& old) {
    const CatalogColumn* const column = FindNumber(table_.columns, old.number);
    if (column == nullptr) return Note(kWhole, "{} was dropped", Title(old));
    if (column->name != old.name)
      Note(kWhole, "{} was renamed to {}", Title(old), QuoteIdentifier(column->name));
    if (FindNumber(now_.columns, old.number) == nullptr) return;
    if (column->type != old.type || column->modifier != old.modifier) {
      Note(ReadsAlike(column->type, old.type) && !rewritten_ ? kWhole : kBroken,
           "{} changed its type", Title(old));
    } else if (!std::ranges::includes(column->type_parts, old.type_parts)) {
      Note(kNeedsCopy, "an enum label or a composite type within {} was altered", Title(old));
    }
  }

  void CompareNewColumn(const Shape::Column& column) {
    if (column.number <= before_.layout.last_number) {
      change_.continuity = std::max(change_.continuity, kNeedsCopy);  // It was not read before.
      return;
    }
    // A rewrite stores the default in the rows, and the catalog forgets that there was one.
    const bool may_have_values =
        rewritten_ || table_.FindColumn(column.name)->defaults_old_rows ||
        std::ranges::any_of(table_.relations, [&](const CatalogRelation& partition) {
          return std::ranges::contains(partition.defaulted_columns, column.name);
        });
    Note(may_have_values ? kNeedsCopy : kWhole, "{} was added", Title(column));
  }

  void CompareKey() {
    if (now_.key != before_.key) return Note(kBroken, "the key of {} changed", now_.name);
    // Rows may have shared a key meanwhile, under another key or none.
    if (std::ranges::find_first_of(before_.key_guards, now_.key_guards) ==
        before_.key_guards.end()) {
      Note(kNeedsCopy, "the key's index on {} was replaced", now_.name);
    }
  }

  // ALTER COLUMN ... TYPE can compute new values and keep the type. It writes the column's row and
  // new files, but so may harmless commands between them. Unlike VACUUM FULL and TRUNCATE, it also
  // replaces the TOAST table and the column's default, which settles it where either exists.
  void CompareRewrite() {
    const uint32_t toast_oid = before_.relations.front().toast_oid;
    if (change_.continuity != kWhole || (toast_oid != 0 && toast_oid == table_.self().toast_oid))
      return;
    for (const Shape::Column& old : before_.columns) {
      const Shape::Column* const column = FindNumber(now_.columns, old.number);
      if (column != nullptr && old.version != column->version &&
          (old.default_oid == 0 || old.default_oid != column->default_oid)) {
        return Note(kNeedsCopy, "{} may have been given new values", Title(old));
      }
    }
    // Only an entry of its own in a publication keeps a table from being unlogged for a while.
    if (toast_oid != 0 && table_.publication.own_entry() == nullptr)
      Note(kNeedsCopy, "{} was rewritten, and may have been unlogged meanwhile", now_.name);
  }

  std::optional<uint32_t> ComparePartitions() {
    std::map<uint32_t, const Shape::Relation*> known;
    for (const Shape::Relation& relation : before_.relations) known[relation.oid] = &relation;
    std::set<uint32_t> rewriters;
    bool some_kept_files = false;
    for (const CatalogRelation& relation : table_.relations) {
      const auto entry = known.extract(relation.oid);
      const Shape::Relation* const old = entry ? entry.mapped() : nullptr;
      if (old != nullptr ? old->link_version != relation.link_version : !relation.born_linked) {
        Note(kNeedsCopy, "partition {} was attached to {}", relation.name, now_.name);
        continue;
      }
      if (relation.is_partitioned()) continue;
      // A table's first file is named after its oid.
      if (relation.filenode != (old != nullptr ? old->filenode : relation.oid)) {
        rewriters.insert(relation.version);
      } else if (old != nullptr) {
        some_kept_files = true;
      }
    }
    if (!known.empty()) Note(kNeedsCopy, "{}", PartitionRemoved(now_.name));
    rewritten_ = !rewriters.empty();
    if (rewriters.size() == 1 && !some_kept_files) return *rewriters.begin();
    if (rewritten_) Note(kNeedsCopy, "{}", PartitionRewritten(now_.name));
    return std::nullopt;
  }

  const Shape& before_;
  const Shape& now_;
  const CatalogTable& table_;
  ShapeChange change_;
  bool rewritten_ = false;
};

}  // namespace

ShapeChange Compare(const Shape& before, const Shape& now, const CatalogTable& table) {
  return Comparison(before, now, table).Run();
}

void CheckStillPublished(const Shape& before, const Shape& now, const CatalogTable& table) {
  if (!table.publication.holds_table()) {
    throw Error(ErrorKind::kInput,
                now.name + " has left the publication, so there is a gap in its changes");
  }
  if (now.publication != before.publication) {
    throw Error(ErrorKind::kInput,
                std::format("the publication or its entry for {} was altered, so there may be a "
                            "gap in its changes",
                            now.name));
  }
}

std::vector<NamedColumn> NamedColumns(const Shape& shape) {
  std::vector<NamedColumn> named;
  named.reserve(shape.layout.columns.size());
  for (const LogLayout::Column& column : shape.layout.columns)
    named.push_back({column.number, column.name});
  return named;
}

std::string PartitionRewritten(std::string_view table) {
  return std::format("a partition of {} was truncated or rewritten", table);
}

std::string PartitionRemoved(std::string_view table) {
  return std::format("a partition of {} was dropped or detached", table);
}

}  // namespace headwater::postgres
