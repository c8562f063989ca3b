#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "source/mysql/catalog.h"
#include "source/mysql/cursor.h"

namespace headwater::mysql {

// A table's columns, in the order of its rows in the log, up to the statement that changed them.
struct Layout {
  std::vector<Column>
      columns;  // One whose type has no name is not read, and nothing is known of it.
  Transaction until;
};

// A table's definition, and how the log before it is to be read.
struct Shape {
  CatalogTable table;         // Its columns have ids.
  std::vector<int64_t> read;  // By id, like the key.
  std::vector<int64_t> key;
  std::string key_index;  // The one that keeps the key unique.
  int64_t last_id = 0;
  Cursor as_of;                 // It shows the statements of these transactions, and of no others.
  std::vector<Layout> earlier;  // Oldest first.

  // Throws an input error.
  static Shape Parse(std::string_view text);
  std::string ToString() const;

  // Whether the catalog has just this, but for the ids.
  bool Shows(const CatalogTable& now) const;
};

}  // namespace headwater::mysql
