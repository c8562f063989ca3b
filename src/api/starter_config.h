#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/source.h"

namespace headwater::api {

// The first config for a database.
struct StarterConfig {
  static constexpr std::string_view kSource = "app";
  static constexpr std::string_view kUrlVariable = "APP_URL";

  std::optional<std::string> url;  // Nothing if it holds a secret: kUrlVariable stands in for it.
  std::vector<SurveyedTable> tables;
  std::string type = "postgres";
  std::string default_schema = "public";

  // Each table becomes raw.<table>, or raw.<schema>_<table> outside the default schema, with a
  // number added if that is taken. A refused one is commented out, below its reason.
  std::string ToYaml() const;
};

}  // namespace headwater::api
