#pragma once

#include <string>
#include <string_view>

#include "model/table_name.h"

namespace headwater {

// A table's name in which each star outside double quotes stands for any text.
class TablePattern {
 public:
  TablePattern() = default;
  explicit TablePattern(TableName exact) : parts_(std::move(exact)) {}

  // Like TableName::Parse.
  static TablePattern Parse(std::string_view text, std::string_view default_schema = {});
  std::string ToString() const;

  bool schema_varies() const { return parts_.schema.contains(kStar); }
  bool name_varies() const { return parts_.name.contains(kStar); }
  bool varies() const { return schema_varies() || name_varies(); }

  // For a pattern that has no star.
  const TableName& exact() const;

  bool Matches(const TableName& table) const;

  // The same schemas, and only tables of this name.
  TablePattern WithName(std::string name) const;

  // With `text` in place of each star.
  TableName Fill(std::string_view text) const;

  bool operator==(const TablePattern& other) const = default;

 private:
  static constexpr char kStar = '\0';  // No database allows it in a name.

  TableName parts_;
};

}  // namespace headwater
