#include "fuzzing.h"
#include "postgres_input.h"
#include "source/postgres/log_decoder.h"

void headwater::Decode(std::string_view input) {
  const postgres::FuzzInput parsed(input);
  postgres::StreamedTable streamed{.table = parsed.table, .layout = {.last_number = 2}};
  for (const postgres::SourceColumn& column : parsed.table->columns)
    streamed.layout.columns.push_back({column.number, column.name, column.declared_oid});
  postgres::LogDecoder decoder({streamed}, {}, /*batch_bytes=*/256);
  for (const std::string_view message : parsed.messages) {
    for (decoder.Add(message); decoder.full();) Validate(decoder.Take());
  }
  Validate(decoder.Take());
}
