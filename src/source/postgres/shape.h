#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/source.h"
#include "source/postgres/catalog.h"

namespace headwater::postgres {

// The part of a table's catalog entry that must stay as it is, or change only in harmless ways, for
// the log to tell all that happens to the rows we read. CatalogTable explains the fields.
struct Shape {
  struct Column {
    int number = 0;
    std::string name;
    uint32_t type = 0;
    int32_t modifier = -1;
    uint32_t version = 0;
    uint32_t default_oid = 0;
    std::map<std::string, std::string> type_parts;
  };
  struct Relation {
    uint32_t oid = 0;
    uint32_t filenode = 0;
    uint32_t toast_oid = 0;
    uint32_t link_version = 0;
  };

  std::vector<Column> columns;      // Those that are read.
  std::vector<Relation> relations;  // The table itself comes first.
  std::vector<std::string> key;
  std::vector<uint32_t> key_guards;  // The indexes and constraints that keep the key unique.
  std::string publication;           // The versions of its row and of its entries for the table.

  static Shape Of(const CatalogTable& table, const TableRequest& request,
                  std::vector<std::string> key);

  // Throws an input error.
  static Shape Parse(std::string_view text);
  std::string ToString() const;
};

// Throws an input error without a remedy if the table changed since `before` in a way that the log
// does not carry.
//
// The catalog cannot tell the truncation of a partitioned table, which the log carries, from that
// of each of its partitions, which it does not. If one transaction did either, this returns its id,
// and the table is sound only if the log shows a truncation by that transaction.
std::optional<uint32_t> CheckShape(const Shape& before, const CatalogTable& table,
                                   const TableRequest& request);

// The error for partitions whose files were replaced without a word in the log.
Error PartitionRewritten(std::string_view table);

}  // namespace headwater::postgres
