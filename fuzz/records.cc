// The input is a file of Avro, of JSON or of CSV, as it begins.
#include "message_input.h"

void headwater::Decode(std::string_view input) {
  using enum MessageFormat;
  const MessageFormat format = input.starts_with("Obj")                           ? kAvro
                               : input.starts_with('{') || input.starts_with('[') ? kJson
                                                                                  : kCsv;
  DecodeFile(input, {.format = {format},
                     .columns = {.ticks_per_second = {{"ms", 1000}}, .times = {"at"}},
                     .patches = true});
}
