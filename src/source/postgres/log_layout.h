#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "source/postgres/pgoutput.h"

namespace headwater::postgres {

// The columns that a table's rows have in the log, as the catalog told at some moment. The log
// itself gives their names and not their numbers, so it cannot tell a rename from a new column.
struct LogLayout {
  struct Column {
    int number = 0;
    std::string name;
    uint32_t type = 0;
    int32_t modifier = -1;

    bool operator==(const Column& other) const = default;
  };

  std::vector<Column> columns;         // By number.
  std::vector<std::string> generated;  // Some servers log these too.
  int last_number = 0;                 // Dropped columns count.

  const Column* Find(int number) const;
  bool operator==(const LogLayout& other) const = default;
};

// Whether values that were logged as one type read the same as the other, whatever the modifiers.
bool ReadsAlike(uint32_t type, uint32_t other);

// For each column of a relation message, its number, or zero if it has none that we know.
using ColumnNumbers = std::vector<int>;

// Nothing unless the message has exactly this layout.
std::optional<ColumnNumbers> NumberColumns(std::span<const RelationMessage::Column> logged,
                                           const LogLayout& layout);

// For a message from any moment between two layouts. Nothing if it could be read in several ways.
std::optional<ColumnNumbers> NumberColumns(std::span<const RelationMessage::Column> logged,
                                           const LogLayout& earlier, const LogLayout& later);

// Whether that has to go by names which columns may have passed on to each other unseen. Its answer
// is then only the likeliest.
bool MayBeMisread(const LogLayout& earlier, const LogLayout& later);

}  // namespace headwater::postgres
