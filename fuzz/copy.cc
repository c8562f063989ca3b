#include "fuzzing.h"
#include "postgres_input.h"
#include "source/postgres/copy_decoder.h"

void headwater::Decode(std::string_view input) {
  const postgres::FuzzInput parsed(input);
  postgres::BatchBuilder rows(parsed.table);
  postgres::CopyDecoder decoder(*parsed.table, rows);
  for (const std::string_view message : parsed.messages) decoder.Add(message);
  decoder.Finish();
  Validate(rows.Finish());
}
