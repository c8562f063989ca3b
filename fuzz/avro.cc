// The input is an object container file.
#include "codec/avro_file.h"
#include "fuzzing.h"

void headwater::Decode(std::string_view input) {
  avro::ReadFile(input, [](const avro::Datum&) {});
}
