#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "client/column_builder.h"
#include "client/mysql/charset.h"
#include "client/mysql/column_type.h"

namespace headwater::mysql {

// How the binlog stores a column's cells.
struct CellForm {
  FieldType field{};
  uint8_t length_bytes = 0;  // Of the length before each cell. If none, each has `size` bytes.
  uint32_t size = 0;
  uint8_t precision = 0;
  uint8_t scale = 0;
  std::vector<std::string> labels;  // Of an ENUM or a SET.
};

// Whether cells of this form can be a column's of this type.
bool Stores(const CellForm& form, const ColumnType& type);

// Appends what SelectSql gives for a stored cell that can be part of a key.
void PrintStored(const ColumnType& type, const CellForm& form, std::string_view cell,
                 std::string& out);

// Decodes the cells of one column straight into Arrow buffers. Stored cells, from the binlog, and
// text, from SelectSql, may be mixed and give equal values.
//
// A value that the lake's type cannot hold, such as the date 0000-00-00, becomes null and is
// counted. A malformed cell throws an input error that does not quote the value.
class ColumnDecoder : public ColumnBuilder {
 public:
  // Its cells are typed ToArrow(LakeType(type, as_text)). Only text needs a charset.
  static std::unique_ptr<ColumnDecoder> Make(const ColumnType& type, bool as_text,
                                             std::shared_ptr<const Charset> charset);
  using ColumnBuilder::ColumnBuilder;

  // The form is that of the type, or of one that was widened to it.
  virtual void AppendStored(std::string_view cell, const CellForm& form) = 0;
  virtual void AppendText(std::string_view cell) = 0;
};

}  // namespace headwater::mysql
