#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "client/mysql/charset.h"
#include "model/schema.h"
#include "source/mysql/shape.h"

namespace headwater::mysql {

struct SourceColumn : Column {
  bool as_text = false;
  std::shared_ptr<const Charset> charset;  // Null for one that has none.
};

// What is read of a table, and how. Threads share it.
struct SourceTable {
  struct OrderPart {
    int column = 0;
    bool descends = false;
  };

  Shape shape;
  std::string name;                   // For people.
  std::vector<SourceColumn> columns;  // Those read, in the order of `schema`.
  Schema schema;
  std::vector<OrderPart> order;  // Of the key's index.

  // A read has failed in a way that a change of definition may explain.
  mutable std::atomic<bool> is_suspect = false;
};

using SourceTables = std::vector<std::shared_ptr<const SourceTable>>;

}  // namespace headwater::mysql
