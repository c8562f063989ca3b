#pragma once

#include <nlohmann/json.hpp>

#include <string>

namespace headwater::app {

// What a command prints for --json.
using Json = nlohmann::ordered_json;

inline Json NullIfEmpty(const std::string& text) { return text.empty() ? Json() : Json(text); }

// A path or a server's message need not be UTF-8.
inline std::string ToText(const Json& report) {
  return report.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + "\n";
}

}  // namespace headwater::app
