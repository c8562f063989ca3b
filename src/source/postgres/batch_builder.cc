#include "source/postgres/batch_builder.h"

#include <utility>

namespace headwater::postgres {
namespace {

// A source key is this byte, then for each key column a kind, a 32-bit length and the bytes.
constexpr char kSourceKeyVersion = 1;

}  // namespace

std::vector<Cell> ParseSourceKey(std::string_view source_key, size_t key_size) {
  WireReader reader(source_key, "the stored key of a row to be read again");
  if (reader.Read<char>() != kSourceKeyVersion) reader.Fail();
  std::vector<Cell> cells(key_size);
  for (Cell& cell : cells) {
    cell.kind = Cell::Kind{reader.Read<char>()};
    if (!cell.has_value()) reader.Fail();
    cell.bytes = reader.Bytes(reader.Read<uint32_t>());
  }
  reader.ExpectEnd();
  return cells;
}

BatchBuilder::BatchBuilder(std::shared_ptr<const SourceTable> table)
    : ChangeBuilder(table->name, table->schema), table_(std::move(table)) {
  for (const SourceColumn& column : table_->columns) {
    columns_.push_back({.decoder = ColumnDecoder::Make(column.type)});
    AddColumn(*columns_.back().decoder);
  }
  for (const int column : table_->schema.key) columns_[column].is_key = true;
}

void BatchBuilder::Append(Op op, std::span<const Cell> cells) {
  AppendCells(op, cells);
  for (const int column : table_->schema.key) {
    if (!cells[column].has_value()) ThrowKeyless(column);
  }
  if (row_has_absent()) AppendSourceKey(cells);
  EndRow(op);
}

void BatchBuilder::AppendCells(Op op, std::span<const Cell> cells) {
  size_t at = 0;
  try {
    for (; at < cells.size(); ++at) {
      const Column& column = columns_[at];
      switch (op == Op::kDelete && !column.is_key ? Cell::Kind::kNull : cells[at].kind) {
        case Cell::Kind::kBinary:
          column.decoder->AppendBinary(cells[at].bytes);
          break;
        case Cell::Kind::kText:
          column.decoder->AppendText(cells[at].bytes);
          break;
        case Cell::Kind::kUnchanged:
          AppendAbsent(at);
          break;
        case Cell::Kind::kNull:
          column.decoder->AppendNull();
      }
    }
  } catch (const Error& error) {
    throw error.About(ColumnTitle(at));
  }
}

void BatchBuilder::AppendSourceKey(std::span<const Cell> cells) {
  std::string& key = source_key();
  key += kSourceKeyVersion;
  for (const int column : table_->schema.key) {
    const Cell& cell = cells[column];
    key += std::to_underlying(cell.kind);
    AppendInteger(key, static_cast<uint32_t>(cell.bytes.size()));
    key += cell.bytes;
  }
}

}  // namespace headwater::postgres
