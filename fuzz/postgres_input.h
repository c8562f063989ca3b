#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "source/postgres/source_table.h"
#include "source/postgres/test_table.h"
#include "source/postgres/wire.h"

namespace headwater::postgres {

// The type of the column `v` of TestTable, and then messages, each after its length.
struct FuzzInput {
  explicit FuzzInput(std::string_view bytes) {
    WireReader reader(bytes, "the input");
    table->oid = reader.Read<uint32_t>();
    SourceColumn& column = table->columns.back();
    column.number = 2;
    column.declared_oid = reader.Read<uint32_t>();
    column.type.oid = reader.Read<uint32_t>();
    column.type.dimensions = column.type.oid == column.declared_oid ? 0 : 1;
    // The catalog has no numeric of no digits.
    column.type.modifier = reader.Read<uint8_t>() == 0 ? -1 : (12 << 16 | 3) + 4;
    table->schema.fields.back().type = LakeType(column.type);
    while (!reader.rest().empty()) messages.push_back(reader.Bytes(reader.Read<uint32_t>()));
  }

  std::shared_ptr<SourceTable> table = TestTable();
  std::vector<std::string_view> messages;
};

}  // namespace headwater::postgres
