#pragma once

#include <string>

#include "codec/avro_values.h"

namespace headwater::kafka {

struct RegistryOptions {
  std::string url;
  std::string user;
  std::string password;
};

// A client of Confluent's API, which asks for each schema once. A registry that cannot be reached
// is a transient error.
avro::SchemaRegistry OpenRegistry(RegistryOptions options);

}  // namespace headwater::kafka
