#pragma once

#include <string_view>

namespace headwater {

// A step at which a test can make the program die, fail or wait. It does nothing unless the
// environment variable HEADWATER_FAULTS is set, to rules joined by ";":
//
//   PATTERN[@N]=ACTION
//
// PATTERN is a shell glob over "step:subject". With @N the rule fires at its Nth match alone,
// otherwise at each. ACTION is one of:
//
//   kill        SIGKILL
//   error       throw what a full disk would
//   sleep:MS    wait that many milliseconds
//   gate:PATH   create PATH.reached, then wait until PATH exists
//   trace:PATH  append "step:subject" and a newline to PATH
void FaultPoint(std::string_view step, std::string_view subject = {});

}  // namespace headwater
