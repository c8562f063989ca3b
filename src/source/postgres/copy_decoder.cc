#include "source/postgres/copy_decoder.h"

#include <format>

#include "model/table_name.h"

namespace headwater::postgres {
namespace {

constexpr std::string_view kSignature("PGCOPY\n\xff\r\n\0", 11);

void ReadHeader(WireReader& reader) {
  if (reader.Bytes(kSignature.size()) != kSignature) reader.Fail();
  // The upper flags announce a layout that we do not know. The lower ones may be ignored.
  if (reader.Read<uint32_t>() >> 16 != 0) reader.Fail();
  reader.Bytes(reader.Read<uint32_t>());
}

}  // namespace

std::string SelectList(const SourceTable& table) {
  std::string list;
  for (const SourceColumn& column : table.columns) {
    if (!list.empty()) list += ", ";
    const std::string name = QuoteIdentifier(column.name);
    // "is null" would also hold for a composite whose fields are all null.
    list += ReadsBinary(column.type)
                ? name
                : std::format("case when num_nulls({0}) = 0 then format('%s', {0}) end", name);
  }
  return list;
}

std::vector<Cell::Kind> SelectedKinds(const SourceTable& table) {
  std::vector<Cell::Kind> kinds;
  kinds.reserve(table.columns.size());
  for (const SourceColumn& column : table.columns) {
    kinds.push_back(ReadsBinary(column.type) ? Cell::Kind::kBinary : Cell::Kind::kText);
  }
  return kinds;
}

CopyDecoder::CopyDecoder(const SourceTable& table, BatchBuilder& rows)
    : rows_(rows), kinds_(SelectedKinds(table)), cells_(kinds_.size()) {}

void CopyDecoder::Add(std::string_view message) {
  WireReader reader(message, "the server's COPY data");
  if (stage_ == Stage::kHeader) {
    ReadHeader(reader);
    stage_ = Stage::kRows;
  }
  while (stage_ == Stage::kRows && !reader.rest().empty()) {
    const auto count = reader.Read<int16_t>();
    if (count == -1) {
      stage_ = Stage::kEnded;
      break;
    }
    if (count != std::ssize(cells_)) reader.Fail();
    for (size_t at = 0; at < cells_.size(); ++at) {
      const auto length = reader.Read<uint32_t>();
      cells_[at] = length == UINT32_MAX ? Cell{} : Cell{kinds_[at], reader.Bytes(length)};
    }
    rows_.Append(Op::kUpsert, cells_);
  }
  reader.ExpectEnd();
}

void CopyDecoder::Finish() const {
  if (stage_ != Stage::kEnded) throw Error(ErrorKind::kInput, "the server's COPY data is cut off");
}

}  // namespace headwater::postgres
