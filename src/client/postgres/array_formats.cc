#include "client/postgres/array_formats.h"

#include "base/error.h"
#include "client/postgres/cell_formats.h"

namespace headwater::postgres {
namespace {

[[noreturn]] void ThrowNotAList() {
  throw Error(ErrorKind::kInput,
              "an array has several dimensions or a lower bound other than 1, which a list cannot "
              "hold",
              "Keep the column as text with `columns: {NAME: string}`, then remove the table's "
              "folder and run again.");
}

std::string_view TakeBytes(std::string_view& rest, int32_t count) {
  if (count < 0 || count > std::ssize(rest)) ThrowMalformed("array");
  const std::string_view bytes = rest.substr(0, count);
  rest.remove_prefix(count);
  return bytes;
}

int32_t TakeInt(std::string_view& rest) {
  return LoadCell<int32_t>(TakeBytes(rest, sizeof(int32_t)), "array");
}

// `rest` starts with the opening quote.
std::string_view TakeQuoted(std::string_view& rest, std::string& scratch) {
  scratch.clear();
  for (size_t at = 1; at < rest.size(); ++at) {
    if (rest[at] == '"') {
      rest.remove_prefix(at + 1);
      return scratch;
    }
    if (rest[at] == '\\') ++at;
    if (at == rest.size()) break;
    scratch += rest[at];
  }
  ThrowMalformed("array");
}

}  // namespace

void ReadBinaryArray(std::string_view cell, ColumnDecoder& elements) {
  const int32_t dimensions = TakeInt(cell);
  TakeInt(cell);  // Whether any element is null.
  TakeInt(cell);  // The elements' type, which may be a domain over the one that we know.
  if (dimensions < 0) ThrowMalformed("array");
  if (dimensions > 1) ThrowNotAList();
  if (dimensions == 1) {
    const int32_t count = TakeInt(cell);
    if (count < 0) ThrowMalformed("array");
    if (TakeInt(cell) != 1) ThrowNotAList();
    for (int32_t element = 0; element < count; ++element) {
      if (const int32_t length = TakeInt(cell); length == -1) {
        elements.AppendNull();
      } else {
        elements.AppendBinary(TakeBytes(cell, length));
      }
    }
  }
  if (!cell.empty()) ThrowMalformed("array");
}

void ReadTextArray(std::string_view cell, char delimiter, std::string& scratch,
                   ColumnDecoder& elements) {
  if (cell.starts_with('[') || cell.starts_with("{{")) ThrowNotAList();
  if (!cell.starts_with('{') || !cell.ends_with('}')) ThrowMalformed("array");
  std::string_view rest = cell.substr(1, cell.size() - 2);
  if (rest.empty()) return;
  while (true) {
    if (rest.starts_with('"')) {
      elements.AppendText(TakeQuoted(rest, scratch));
    } else {
      const std::string_view bare = rest.substr(0, rest.find(delimiter));
      rest.remove_prefix(bare.size());
      if (bare.empty()) ThrowMalformed("array");
      if (bare == "NULL") {
        elements.AppendNull();
      } else {
        elements.AppendText(bare);
      }
    }
    if (rest.empty()) return;
    if (!rest.starts_with(delimiter)) ThrowMalformed("array");
    rest.remove_prefix(1);
  }
}

}  // namespace headwater::postgres
