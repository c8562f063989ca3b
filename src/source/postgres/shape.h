#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/source.h"
#include "source/postgres/catalog.h"
#include "source/postgres/log_layout.h"

namespace headwater::postgres {

// The part of a table's catalog entry that shows what happened to its rows beyond what the log
// tells. CatalogTable explains the fields.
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

  std::string name;
  std::vector<Column> columns;       // Those that are read.
  std::vector<Relation> relations;   // The table itself comes first.
  std::vector<int> key;              // By number.
  std::vector<uint32_t> key_guards;  // The indexes and constraints that keep the key unique.
  std::string publication;           // The versions of its row and of its entries for the table.
  LogLayout layout;

  // The log before `earlier_until` may have any layout from this one on.
  LogLayout earlier;
  LogPosition earlier_until{};

  static Shape Of(const CatalogTable& table, const TableRequest& request,
                  std::span<const std::string> key);

  // Throws an input error.
  static Shape Parse(std::string_view text);
  std::string ToString() const;

  uint32_t oid() const { return relations.front().oid; }
};

}  // namespace headwater::postgres
