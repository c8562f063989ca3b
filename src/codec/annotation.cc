#include "codec/annotation.h"

#include <nlohmann/json.hpp>

#include <charconv>

namespace headwater {

Annotation Annotation::OfConnect(const nlohmann::json& name, const nlohmann::json& parameters) {
  Annotation annotation{.name = name.is_string() ? name.get<std::string>() : ""};
  for (const auto& [key, number] : {std::pair{"connect.decimal.precision", &annotation.precision},
                                    {"scale", &annotation.scale},
                                    {"length", &annotation.length}}) {
    if (!parameters.contains(key)) continue;
    const nlohmann::json& given = parameters.at(key);
    const std::string text = given.is_string() ? given.get<std::string>() : given.dump();
    std::from_chars(text.data(), text.data() + text.size(), *number);
  }
  return annotation;
}

}  // namespace headwater
