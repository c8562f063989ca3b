#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "client/column_builder.h"
#include "model/schema.h"

namespace headwater::postgres {

// Session settings under which a server prints values the way the decoders read them, and the
// same way every time. Every connection runs this first.
extern const std::string_view kValueSettingsSql;

// A column's type as the catalog has it, with domains resolved to their base type and modifier.
struct ColumnType {
  uint32_t oid = 0;  // For an array, that of its elements.
  int32_t modifier = -1;
  bool is_enum = false;
  int dimensions = 0;    // As declared, and at least 1 for an array. Otherwise 0.
  char delimiter = ',';  // Between an array's elements in its text.
  bool as_text = false;  // The user wants the server's text for the whole value.
};

// The lake's type for the column. One with no exact counterpart is a string of the server's text.
Type LakeType(const ColumnType& type);

// Whether AppendBinary can read the type. If not, ask the server for text.
bool ReadsBinary(const ColumnType& type);

// Decodes the cells of one column from Postgres's wire formats straight into Arrow buffers. Text
// and binary cells may be mixed and give equal values.
//
// A value that the lake's type cannot hold (NaN in a decimal, an infinite date) becomes null and is
// counted. A malformed cell, or an array that is not a plain list, throws an input error that does
// not quote the value, and appends nothing.
class ColumnDecoder : public ColumnBuilder {
 public:
  // Its cells are typed ToArrow(LakeType(type)).
  static std::unique_ptr<ColumnDecoder> Make(const ColumnType& type);
  using ColumnBuilder::ColumnBuilder;

  virtual void AppendBinary(std::string_view cell) = 0;
  virtual void AppendText(std::string_view cell) = 0;
};

}  // namespace headwater::postgres
