#pragma once

#include "derive/lookup/lookup_spec.h"
#include "sql/statement.h"

namespace headwater {

// Gives SQL a function of the lookup's name, which takes a key and returns its row as a struct, or
// null. It connects when it is first called. All copies share one cache.
void AddLookup(LookupSpec spec, const std::string& place, Functions& functions);

}  // namespace headwater
