#pragma once

#include <string>
#include <string_view>

namespace headwater {

// A table of a database or of the lake. Both parts are exact: case matters.
struct TableName {
  std::string schema;
  std::string name;

  // Reads "schema.name". A part that holds a dot, a star or a double quote is written in double
  // quotes, with inner ones doubled. A lone name gets `default_schema`, and is a config error if
  // that is empty.
  static TableName Parse(std::string_view text, std::string_view default_schema = {});

  // What Parse reads back.
  std::string ToString() const;

  auto operator<=>(const TableName& other) const = default;
};

// One part of a name, as TableName::Parse reads it.
std::string QuoteIfNeeded(const std::string& part);

// A name in double quotes, as SQL takes it.
std::string QuoteIdentifier(std::string_view name);

// A name as SQL compares it: with its ASCII letters in lower case.
std::string FoldCase(std::string_view name);

}  // namespace headwater
