// The input is a stored document of MySQL's after its length, and then edits to it.
#include "client/mysql/binary_json.h"
#include "client/mysql/json_diff.h"
#include "client/mysql/wire.h"
#include "fuzzing.h"

void headwater::Decode(std::string_view input) {
  mysql::WireReader reader(input, "the input");
  const std::string_view document = reader.Bytes(reader.Read<uint32_t>());
  CellBuffer text;
  mysql::PrintEditedJson(document, reader.rest(), text);
  mysql::JsonValue::Root(document).Print(text);
}
