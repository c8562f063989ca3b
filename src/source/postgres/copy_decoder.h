#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "source/postgres/batch_builder.h"
#include "source/postgres/source_table.h"
#include "source/postgres/wire.h"

namespace headwater::postgres {

// The table's columns for a query whose results are binary. One that we cannot read in binary is
// selected as the text of its output function, which is what the log carries; a cast may differ.
std::string SelectList(const SourceTable& table);

// How each value of SelectList is to be decoded.
std::vector<Cell::Kind> SelectedKinds(const SourceTable& table);

// Decodes the output of a binary COPY of SelectList into upserts. Throws input errors.
class CopyDecoder {
 public:
  CopyDecoder(const SourceTable& table, BatchBuilder& rows);

  // Takes one message, in which the server never splits a row.
  void Add(std::string_view message);

  // Throws unless the data came to its proper end.
  void Finish() const;

 private:
  enum class Stage { kHeader, kRows, kEnded };

  BatchBuilder& rows_;
  std::vector<Cell::Kind> kinds_;
  std::vector<Cell> cells_;
  Stage stage_ = Stage::kHeader;
};

}  // namespace headwater::postgres
