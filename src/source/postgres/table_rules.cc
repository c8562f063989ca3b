#include "source/postgres/table_rules.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "source/table_request.h"

namespace headwater::postgres {
namespace {

using Names = std::span<const std::string>;

[[noreturn]] void Refuse(const std::string& message, const std::string& remedy) {
  throw Error(ErrorKind::kInput, message, remedy);
}

bool Covers(Names all, Names some) {
  return std::ranges::all_of(some, [&](auto& name) { return std::ranges::contains(all, name); });
}

std::string QuotedList(Names names) {
  std::string list;
  for (const std::string& name : names) list += (list.empty() ? "" : ", ") + QuoteIdentifier(name);
  return list;
}

bool CanBeKey(const CatalogTable& table, const CatalogIndex& index) {
  return index.immediate && std::ranges::all_of(index.columns, [&](const std::string& name) {
           const CatalogColumn* const column = table.FindColumn(name);
           return column != nullptr && column->not_null && column->generated.empty();
         });
}

void CheckKeyColumn(const CatalogTable& table, const std::string& name) {
  const std::string& table_name = table.self().name;
  const std::string quoted = QuoteIdentifier(name);
  const CatalogColumn* const column = table.FindColumn(name);
  if (!column->generated.empty()) {
    Refuse(std::format("key column {} of {} is generated, and the log does not carry it", quoted,
                       table_name),
           std::format("Name another `key` in the config, or run: alter table {} alter column {} "
                       "drop expression;",
                       table_name, quoted));
  }
  if (!column->not_null) {
    Refuse(std::format("key column {} of {} may be null", quoted, table_name),
           std::format("Run: alter table {} alter column {} set not null;", table_name, quoted));
  }
  if (!IsPublished(table, *column)) {
    Refuse(std::format("the publication leaves out key column {} of {}", quoted, table_name),
           "Add it to the publication's column list.");
  }
}

void CheckUnique(const CatalogTable& table, Names key) {
  if (!IndexesBacking(table, key).empty()) return;
  const std::string& name = table.self().name;
  const std::string columns = QuotedList(key);
  for (const CatalogIndex& index : table.indexes) {
    if (!Covers(key, index.columns)) continue;
    Refuse(std::format("the key ({}) of {} is deferrable, so two rows may share it for a while",
                       columns, name),
           std::format("Run: alter table {} drop constraint {}, add {} ({});", name, index.name,
                       index.primary ? "primary key" : "unique", QuotedList(index.columns)));
  }
  Refuse(std::format("no unique index of {} backs the key ({})", name, columns),
         std::format("Run: create unique index on {} ({});", name, columns));
}

// The cheapest replica identity that covers the key.
std::string IdentityFor(const CatalogTable& table, const CatalogRelation& relation, Names key) {
  for (const CatalogIndex* index : IndexesBacking(table, key)) {
    if (!Covers(index->columns, key)) continue;
    if (index->primary) return "default";
    if (relation.oid == table.self().oid) return "using index " + index->name;
  }
  return "full";
}

}  // namespace

void CheckStorage(const CatalogTable& table) {
  for (const CatalogRelation& relation : table.relations) {
    if (relation.kind == "v" || relation.kind == "m") {
      Refuse(std::format("{} is a view, and its changes are not in the log", relation.name),
             "Follow the tables that it reads instead.");
    }
    if (relation.kind == "f") {
      Refuse(
          std::format("{} is a foreign table, and its changes are not in the log", relation.name),
          "Follow it in the database that holds its rows.");
    }
    if (relation.kind != "r" && !relation.is_partitioned()) {
      Refuse(std::format("{} is not a table", relation.name), "Name a table in the config.");
    }
    if (!relation.logged) {
      Refuse(std::format("{} is unlogged, so its changes are not in the log", relation.name),
             std::format("Run: alter table {} set logged;", relation.name));
    }
  }
}

std::vector<std::string> ChooseKey(const CatalogTable& table, std::vector<std::string> requested) {
  if (!requested.empty()) return requested;
  for (const CatalogIndex& index : table.indexes) {
    if (CanBeKey(table, index)) return index.columns;
  }
  // CheckKey tells what is wrong with it.
  if (!table.indexes.empty() && table.indexes.front().primary) return table.indexes.front().columns;
  Refuse(std::format("{} has no primary key, nor a unique index on NOT NULL columns",
                     table.self().name),
         std::format("Run: alter table {} add primary key (...);", table.self().name));
}

std::vector<const CatalogIndex*> IndexesBacking(const CatalogTable& table, Names key) {
  std::vector<const CatalogIndex*> backing;
  for (const CatalogIndex& index : table.indexes) {
    if (index.immediate && Covers(key, index.columns)) backing.push_back(&index);
  }
  return backing;
}

void CheckKey(const CatalogTable& table, Names key) {
  CheckKeyNames(
      table.self().name, key,
      table.columns | std::views::transform(&CatalogColumn::name) | std::ranges::to<std::vector>());
  for (const std::string& name : key) CheckKeyColumn(table, name);
  CheckUnique(table, key);
  std::string first;
  std::string sql;
  for (const CatalogRelation& relation : table.relations) {
    if (relation.is_partitioned() || relation.identity_full ||
        Covers(relation.identity_columns, key)) {
      continue;
    }
    if (first.empty()) first = relation.name;
    sql += std::format(" alter table {} replica identity {};", relation.name,
                       IdentityFor(table, relation, key));
  }
  if (!first.empty()) {
    Refuse(std::format("the replica identity of {} does not cover the key ({})", first,
                       QuotedList(key)),
           "Run:" + sql);
  }
}

void CheckSafeToPublish(const CatalogTable& table, const std::string& publication,
                        int major_version) {
  // From 18 on, an update fails if the replica identity holds a column that is not published.
  if (major_version < 18) return;
  const bool publishes_stored = !table.publication.exists() || table.publication.stored_columns;
  for (const CatalogColumn& column : table.columns) {
    if (column.generated.empty() || (column.generated == "s" && publishes_stored)) continue;
    for (const CatalogRelation& relation : table.relations) {
      if (relation.is_partitioned() ||
          !(relation.identity_full ||
            std::ranges::contains(relation.identity_columns, column.name))) {
        continue;
      }
      Refuse(
          std::format("publishing {} would make its updates fail: its replica identity holds "
                      "the generated column {}",
                      relation.name, QuoteIdentifier(column.name)),
          column.generated == "s"
              ? std::format("Run: alter publication {} set (publish_generated_columns = stored);",
                            QuoteIdentifier(publication))
              : std::format("Give it a primary key if it has none, and run: alter table {} "
                            "replica identity default;",
                            relation.name));
    }
  }
}

void CheckPublication(const CatalogTable& table, const std::string& publication) {
  const CatalogPublication& state = table.publication;
  if (!state.exists()) return;
  const std::string quoted = QuoteIdentifier(publication);
  const std::string& name = table.self().name;
  if (!state.all_operations) {
    Refuse(
        std::format("publication {} does not publish all of insert, update, delete and truncate",
                    quoted),
        std::format("Run: alter publication {} set (publish = 'insert, update, delete, truncate');",
                    quoted));
  }
  if (table.self().is_partitioned() && !state.via_root) {
    Refuse(
        std::format("publication {} gives the changes of {} by partition", quoted, name),
        std::format("Run: alter publication {} set (publish_via_partition_root = true);", quoted));
  }
  if (table.is_partition && state.via_root &&
      (state.all_tables ||
       std::ranges::any_of(state.memberships, &CatalogMembership::of_ancestor))) {
    Refuse(std::format("publication {} gives the changes of partition {} as its parent's", quoted,
                       name),
           "Follow the partitioned table instead, or follow the partition through another source.");
  }
}

bool IsPublished(const CatalogTable& table, const CatalogColumn& column) {
  const CatalogMembership* const entry = table.publication.own_entry();
  return entry == nullptr || entry->columns.empty() ||
         std::ranges::contains(entry->columns, column.number);
}

std::vector<CatalogColumn> ColumnsToRead(const CatalogTable& table, const TableRequest& request,
                                         Names key) {
  std::vector<CatalogColumn> read;
  for (const CatalogColumn& column : table.columns) {
    if (column.generated.empty() && IsPublished(table, column) &&
        IsRead(request, key, column.name)) {
      read.push_back(column);
    }
  }
  return read;
}

}  // namespace headwater::postgres
