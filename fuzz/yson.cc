// The input is a file of YSON.
#include "message_input.h"

void headwater::Decode(std::string_view input) {
  DecodeFile(input, {.format = {MessageFormat::kYson}});
}
