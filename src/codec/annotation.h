#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>

namespace headwater {

// What Avro or Kafka Connect say that a value means, beyond how it is stored.
struct Annotation {
  // From a Connect schema's name and parameters, either of which may be null.
  static Annotation OfConnect(const nlohmann::json& name, const nlohmann::json& parameters);

  std::string name;  // Such as "date" or "io.debezium.time.Date".
  int precision = 38;
  int scale = 0;
  int length = 0;  // In bits.
};

}  // namespace headwater
