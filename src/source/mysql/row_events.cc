#include "source/mysql/row_events.h"

#include <format>
#include <utility>

#include "client/mysql/decimal.h"

namespace headwater::mysql {
namespace {

constexpr const char* kMap = "a table map";
constexpr size_t kTableIdSize = 6;
constexpr size_t kPostHeaderSize = kTableIdSize + 2;

bool Bit(std::string_view bits, size_t at) { return (bits[at / 8] >> (at % 8) & 1) != 0; }
size_t BytesForBits(size_t bits) { return (bits + 7) / 8; }

TableName TakeName(WireReader& reader) {
  reader.Bytes(kPostHeaderSize);
  TableName name;
  for (std::string* part : {&name.schema, &name.name}) {
    *part = reader.Bytes(reader.Byte());
    reader.Byte();
  }
  return name;
}

uint8_t TakeWithin(WireReader& metadata, uint8_t least, uint8_t most) {
  const uint8_t value = metadata.Byte();
  if (value < least || value > most) metadata.Fail();
  return value;
}

CellForm Sized(FieldType field, uint32_t most_bytes) {
  return {.field = field,
          .length_bytes = static_cast<uint8_t>(most_bytes > 255 ? 2 : 1),
          .size = most_bytes};
}

// ENUM and SET are logged as CHAR, with their own type first. A CHAR hides the two top bits of its
// length in that byte.
CellForm TakeCharForm(WireReader& metadata) {
  const uint8_t first = metadata.Byte();
  const FieldType field{static_cast<uint8_t>(first | 0x30)};
  if (field == FieldType::kEnum || field == FieldType::kSet)
    return {.field = field, .size = TakeWithin(metadata, 1, 8)};
  if (field != FieldType::kChar) metadata.Fail();
  return Sized(field, (~first & 0x30U) << 4 | metadata.Byte());
}

CellForm TakeForm(FieldType field, WireReader& metadata) {
  using enum FieldType;
  CellForm form{.field = field};
  const auto fixed = [&](size_t size) {
    form.size = size;
    return form;
  };
  switch (field) {
    case kTiny:
    case kYear:
      return fixed(1);
    case kShort:
      return fixed(2);
    case kInt24:
    case kDate:
      return fixed(3);
    case kLong:
      return fixed(4);
    case kLongLong:
      return fixed(8);
    case kFloat:
    case kDouble:
      metadata.Byte();
      return fixed(field == kFloat ? 4 : 8);
    case kDecimal:
      form.precision = metadata.Byte();
      form.scale = metadata.Byte();
      return fixed(StoredDecimalSize(form.precision, form.scale));
    case kBit:
      form.precision = TakeWithin(metadata, 0, 7);
      form.precision += 8 * TakeWithin(metadata, 0, form.precision == 0 ? 8 : 7);
      return fixed(BytesForBits(form.precision));
    case kTime:
    case kTimestamp:
    case kDatetime:
      form.scale = TakeWithin(metadata, 0, 6);
      return fixed((field == kTime ? 3 : field == kTimestamp ? 4 : 5) + (form.scale + 1) / 2);
    case kVarchar:
      return Sized(field, metadata.Read<uint16_t>());
    case kChar:
      return TakeCharForm(metadata);
    case kBlob:
    case kJson:
    case kGeometry:
    case kVector:
      form.length_bytes = TakeWithin(metadata, 1, 4);
      return form;
    default:
      throw Error(ErrorKind::kInput,
                  std::format("a column has the unknown type {}", std::to_underlying(field)));
  }
}

void ReadLabels(WireReader reader, FieldType field, std::vector<CellForm>& columns) {
  for (CellForm& form : columns) {
    if (form.field != field) continue;
    for (uint64_t count = reader.Packed(); count > 0; --count)
      form.labels.emplace_back(reader.PackedBytes());
  }
}

}  // namespace

uint64_t TableIdOf(const Event& map_or_rows) {
  return WireReader(map_or_rows.body, "an event").Unsigned(kTableIdSize);
}

TableName TableMap::NameOf(const Event& map) {
  WireReader reader(map.body, kMap);
  return TakeName(reader);
}

TableMap TableMap::Parse(const Event& map) {
  enum Optional { kNames = 4, kSetLabels = 5, kEnumLabels = 6 };
  WireReader reader(map.body, kMap);
  TakeName(reader);
  const std::string_view fields = reader.PackedBytes();
  WireReader metadata(reader.PackedBytes(), kMap);
  TableMap parsed;
  for (const char field : fields) {
    parsed.columns.push_back(TakeForm(FieldType{static_cast<uint8_t>(field)}, metadata));
    if (parsed.columns.back().field == FieldType::kJson) ++parsed.json_columns;
  }
  reader.Bytes(BytesForBits(fields.size()));  // Which may be null.
  while (!reader.rest().empty()) {
    const uint8_t kind = reader.Byte();
    WireReader value(reader.PackedBytes(), kMap);
    if (kind == kSetLabels) ReadLabels(value, FieldType::kSet, parsed.columns);
    if (kind == kEnumLabels) ReadLabels(value, FieldType::kEnum, parsed.columns);
    while (kind == kNames && !value.rest().empty()) parsed.names.emplace_back(value.PackedBytes());
  }
  if (!parsed.names.empty() && parsed.names.size() != fields.size()) reader.Fail();
  return parsed;
}

RowImages::RowImages(const Event& rows, const TableMap& map)
    : map_(map), type_(rows.type), reader_(rows.body, "an event of rows") {
  reader_.Bytes(kPostHeaderSize);
  reader_.Bytes(reader_.Read<uint16_t>() - sizeof(uint16_t));  // Its partition, and the like.
  if (reader_.Packed() != map.columns.size()) reader_.Fail();
  if (has_before()) before_ = TakeImage();
  if (has_after()) after_ = TakeImage();
}

RowImages::Image RowImages::TakeImage() {
  Image image{reader_.Bytes(BytesForBits(map_.columns.size()))};
  for (size_t at = 0; at < map_.columns.size(); ++at) image.count += Bit(image.columns, at) ? 1 : 0;
  return image;
}

bool RowImages::Next(std::vector<Cell>& before, std::vector<Cell>& after) {
  if (reader_.rest().empty()) return false;
  if (before_.count + after_.count == 0) reader_.Fail();
  if (has_before()) Read(before_, {}, before);
  if (!has_after()) return true;
  const bool has_edits = type_ == EventType::kPartialUpdateRows && (reader_.Packed() & 1) != 0;
  Read(after_, reader_.Bytes(has_edits ? BytesForBits(map_.json_columns) : 0), after);
  return true;
}

// `edited` has a bit for each JSON column, whether that is sent or not.
void RowImages::Read(const Image& image, std::string_view edited, std::vector<Cell>& cells) {
  const std::string_view nulls = reader_.Bytes(BytesForBits(image.count));
  cells.resize(map_.columns.size());
  size_t sent = 0;
  size_t json = 0;
  for (size_t at = 0; at < cells.size(); ++at) {
    const CellForm& form = map_.columns[at];
    const bool is_edited = !edited.empty() && form.field == FieldType::kJson && Bit(edited, json++);
    if (!Bit(image.columns, at)) {
      cells[at] = {};
    } else if (Bit(nulls, sent++)) {
      cells[at] = {Cell::Kind::kNull};
    } else {
      const size_t size = form.length_bytes == 0 ? form.size : reader_.Unsigned(form.length_bytes);
      cells[at] = {is_edited ? Cell::Kind::kEdits : Cell::Kind::kStored, reader_.Bytes(size),
                   &form};
    }
  }
}

}  // namespace headwater::mysql
