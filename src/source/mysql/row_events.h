#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "client/mysql/column_decoder.h"
#include "client/mysql/wire.h"
#include "model/table_name.h"
#include "source/mysql/events.h"

// The binlog's events of rows. Whatever is malformed throws an input error.
namespace headwater::mysql {

// One value of a row.
struct Cell {
  enum class Kind : uint8_t {
    kAbsent,
    kNull,
    kStored,  // As `form` says.
    kText,    // As SelectSql gives it.
    kEdits,   // To a JSON document.
  };

  Kind kind = Kind::kAbsent;
  std::string_view bytes;
  const CellForm* form = nullptr;

  bool has_value() const { return kind == Kind::kStored || kind == Kind::kText; }
};

// The number by which a map and the rows after it refer to their table.
uint64_t TableIdOf(const Event& map_or_rows);

// A table's columns at the time of the rows that follow.
struct TableMap {
  std::vector<CellForm> columns;   // Labels are there only with names, in their own character set.
  std::vector<std::string> names;  // Empty unless binlog_row_metadata is FULL.
  size_t json_columns = 0;

  static TableName NameOf(const Event& map);
  static TableMap Parse(const Event& map);
};

// The rows of one event. Each has an image before its change, one after, or both.
class RowImages {
 public:
  // The arguments must outlive it.
  RowImages(const Event& rows, const TableMap& map);

  bool has_before() const { return type_ != EventType::kWriteRows; }
  bool has_after() const { return type_ != EventType::kDeleteRows; }

  // Gives a cell for each of the map's columns, or returns false after the last row.
  bool Next(std::vector<Cell>& before, std::vector<Cell>& after);

 private:
  struct Image {
    std::string_view columns;  // A bit for each that is sent.
    size_t count = 0;
  };

  Image TakeImage();
  void Read(const Image& image, std::string_view edited, std::vector<Cell>& cells);

  const TableMap& map_;
  EventType type_;
  WireReader reader_;
  Image before_;
  Image after_;
};

}  // namespace headwater::mysql
