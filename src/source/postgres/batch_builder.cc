#include "source/postgres/batch_builder.h"

#include <arrow/api.h>

#include <format>

#include "base/arrow_status.h"
#include "model/table_name.h"

namespace headwater::postgres {
namespace {

// A source key is this byte, then for each key column a kind, a 32-bit length and the bytes.
constexpr char kSourceKeyVersion = 1;

std::string ColumnTitle(const SourceTable& table, size_t column) {
  return std::format("column {} of {}", QuoteIdentifier(table.columns[column].name), table.name);
}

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
    : table_(std::move(table)), schema_(ToArrow(table_->schema)), absent_(table_->columns.size()) {
  for (const SourceColumn& column : table_->columns) {
    columns_.push_back({.decoder = ColumnDecoder::Make(column.type)});
  }
  for (const int column : table_->schema.key) columns_[column].is_key = true;
}

void BatchBuilder::Append(Op op, std::span<const Cell> cells) {
  if (op == Op::kTruncate) {
    for (const Column& column : columns_) column.decoder->AppendNull();
  } else {
    AppendCells(op, cells);
    CheckKey(cells);
    if (std::exchange(row_has_absent_, false)) AppendSourceKey(cells);
  }
  ops_.push_back(op);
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
          absent_[at].push_back(size());
          row_has_absent_ = true;
          [[fallthrough]];
        case Cell::Kind::kNull:
          column.decoder->AppendNull();
      }
    }
  } catch (const Error& error) {
    throw error.About(ColumnTitle(*table_, at));
  }
}

void BatchBuilder::CheckKey(std::span<const Cell> cells) {
  for (const int column : table_->schema.key) {
    if (!cells[column].has_value()) {
      throw Error(ErrorKind::kInput,
                  std::format("a row came without its key {}", ColumnTitle(*table_, column)));
    }
    if (columns_[column].decoder->TakeNulledCount() != 0) {
      const Field& field = table_->schema.fields[column];
      throw Error(ErrorKind::kInput,
                  std::format("key {} has a value that a {} cannot hold",
                              ColumnTitle(*table_, column), field.type.ToString()),
                  std::format("Keep it as text with `columns: {{{}: string}}`.", field.name));
    }
  }
}

void BatchBuilder::AppendSourceKey(std::span<const Cell> cells) {
  source_keys_ += kSourceKeyVersion;
  for (const int column : table_->schema.key) {
    const Cell& cell = cells[column];
    source_keys_ += std::to_underlying(cell.kind);
    AppendInteger(source_keys_, static_cast<uint32_t>(cell.bytes.size()));
    source_keys_ += cell.bytes;
  }
  source_key_ends_.emplace_back(size(), source_keys_.size());
}

ChangeBatch BatchBuilder::Finish() {
  ChangeBatch batch{.source_keys = FinishSourceKeys()};
  arrow::ArrayVector arrays;
  for (size_t at = 0; at < columns_.size(); ++at) {
    // A row that failed has left cells in the columns before the bad one.
    arrays.push_back(columns_[at].decoder->Finish());
    if (arrays.back()->length() > size()) arrays.back() = arrays.back()->Slice(0, size());
    std::vector<uint32_t> absent = std::exchange(absent_[at], {});
    if (!absent.empty() && absent.back() == size()) absent.pop_back();
    if (!absent.empty()) batch.absent[static_cast<int>(at)] = std::move(absent);
  }
  batch.rows = arrow::RecordBatch::Make(schema_, size(), std::move(arrays));
  batch.ops = std::exchange(ops_, {});
  return batch;
}

std::shared_ptr<arrow::BinaryArray> BatchBuilder::FinishSourceKeys() {
  if (source_key_ends_.empty()) return nullptr;
  arrow::BinaryBuilder builder;
  Ok(builder.Reserve(size()));
  Ok(builder.ReserveData(std::ssize(source_keys_)));
  size_t begin = 0;
  for (const auto& [row, end] : source_key_ends_) {
    Ok(builder.AppendNulls(row - builder.length()));
    Ok(builder.Append(std::string_view(source_keys_).substr(begin, end - begin)));
    begin = end;
  }
  Ok(builder.AppendNulls(size() - builder.length()));
  source_keys_.clear();
  source_key_ends_.clear();
  return std::static_pointer_cast<arrow::BinaryArray>(Ok(builder.Finish()));
}

NulledCounts BatchBuilder::TakeNulledCounts() {
  NulledCounts counts;
  for (size_t at = 0; at < columns_.size(); ++at) {
    if (const int64_t count = columns_[at].decoder->TakeNulledCount(); count != 0) {
      counts[table_->columns[at].name] = count;
    }
  }
  return counts;
}

}  // namespace headwater::postgres
