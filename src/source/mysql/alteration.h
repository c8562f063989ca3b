#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/table_name.h"
#include "source/mysql/sql_words.h"

namespace headwater::mysql {

// A column that a statement adds, drops, renames or defines anew.
struct ColumnEdit {
  std::string from;  // Empty if it is added.
  std::string to;    // Empty if it is dropped.
  bool redefines = false;
  bool fills_rows = false;           // It may give the rows that there are a value other than null.
  std::optional<std::string> after;  // The column that it is put after. Empty for the first place.
};

// What an ALTER TABLE does to the order and the identity of columns, and to rows. It says nothing
// of types: those are the catalog's to tell.
struct Alteration {
  std::vector<ColumnEdit> columns;
  std::vector<std::string> dropped_indexes;  // Or constraints.
  bool converts_text = false;
  bool adds_cascade = false;
  bool drops_constraint = false;
  bool moves_rows = false;  // In or out, with no row in the log.
  bool is_strict = false;   // It would have failed rather than change a value to fit.
  bool pads_chars = false;  // A CHAR that it makes into another type gains spaces.
  bool is_understood = true;

  // As written, so the schema may be empty.
  std::optional<TableName> renamed_to;
  std::optional<TableName> exchanged_with;

  // `words` follow the table's name.
  static Alteration Parse(SqlScanner words, const SqlMode& mode);
};

// Takes `name` or `schema.name`.
TableName TakeTableName(SqlScanner& words);

}  // namespace headwater::mysql
