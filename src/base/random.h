#pragma once

#include <cstdint>
#include <string>

namespace headwater {

// 63 bits from the system's generator; never negative.
int64_t RandomId();

// A version 4 UUID in its usual text form.
std::string RandomUuid();

}  // namespace headwater
