#include "source/mysql/cascades.h"

#include <format>
#include <map>
#include <ranges>
#include <utility>

#include "base/error.h"

namespace headwater::mysql {
namespace {

// One column of a foreign key.
struct Reference {
  std::string column;
  TableName parent;
  std::string parent_column;
  std::string on_delete;
  std::string on_update;
};

bool Acts(std::string_view rule) { return rule == "CASCADE" || rule == "SET NULL"; }

class CascadeSearch {
 public:
  explicit CascadeSearch(Connection& connection) : connection_(connection) {}

  std::vector<Cascade> Run(const TableName& table) && {
    for (const Reference& reference : ReferencesOf(table)) {
      if (Acts(reference.on_delete)) WatchDeletes(reference.parent);
      if (Acts(reference.on_update)) WatchUpdates(reference.parent, reference.parent_column);
    }
    return found_ | std::views::values | std::ranges::to<std::vector>();
  }

 private:
  void WatchDeletes(const TableName& table) {
    if (std::exchange(Find(table).on_delete, true)) return;
    for (const Reference& reference : ReferencesOf(table)) {
      if (reference.on_delete == "CASCADE") WatchDeletes(reference.parent);
    }
  }

  void WatchUpdates(const TableName& table, const std::string& column) {
    const std::string place = connection_.Value(std::format(
        "select ordinal_position - 1 from information_schema.columns where {} and column_name = {}",
        IsTableSql(table), QuoteLiteral(column)));
    if (place.empty()) ThrowHidden(table);
    if (!Find(table).on_update.insert(std::stoul(place)).second) return;
    for (const Reference& reference : ReferencesOf(table)) {
      if (FoldCase(reference.column) != FoldCase(column)) continue;
      if (reference.on_delete == "SET NULL") WatchDeletes(reference.parent);
      if (Acts(reference.on_update)) WatchUpdates(reference.parent, reference.parent_column);
    }
  }

  Cascade& Find(const TableName& table) {
    const auto [entry, is_new] = found_.try_emplace(table, table);
    if (is_new &&
        connection_.Value("select 1 from information_schema.tables where " + IsTableSql(table))
            .empty())
      ThrowHidden(table);
    return entry->second;
  }

  std::vector<Reference> ReferencesOf(const TableName& table) {
    std::map<std::string, std::pair<std::string, std::string>> rules;
    connection_.ForEachRow(
        std::format("select constraint_name, delete_rule, update_rule from "
                    "information_schema.referential_constraints "
                    "where constraint_schema = {} and table_name = {}",
                    QuoteLiteral(table.schema), QuoteLiteral(table.name)),
        [&](const Row& row) { rules[row.Text(0)] = {row.Text(1), row.Text(2)}; });
    std::vector<Reference> references;
    if (rules.empty()) return references;
    connection_.ForEachRow(
        "select constraint_name, column_name, referenced_table_schema, referenced_table_name, "
        "referenced_column_name "
        "from information_schema.key_column_usage where referenced_table_name is not null and " +
            IsTableSql(table),
        [&](const Row& row) {
          const auto& [on_delete, on_update] = rules[row.Text(0)];
          references.push_back(
              {row.Text(1), {row.Text(2), row.Text(3)}, row.Text(4), on_delete, on_update});
        });
    return references;
  }

  [[noreturn]] void ThrowHidden(const TableName& table) {
    throw Error(
        ErrorKind::kConfig,
        std::format("changes cascade from {}, which does not exist or may not be seen",
                    table.ToString()),
        std::format(
            "If it was dropped, drop the foreign key too. Otherwise run: grant select on {} to {};",
            QuoteName(table), connection_.Account()));
  }

  Connection& connection_;
  std::map<TableName, Cascade> found_;
};

}  // namespace

std::vector<Cascade> ReadCascades(Connection& connection, const TableName& table) {
  return CascadeSearch(connection).Run(table);
}

}  // namespace headwater::mysql
