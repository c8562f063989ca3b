#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "model/table_name.h"

namespace headwater::api {

// The first config for a database.
struct StarterConfig {
  static constexpr std::string_view kSource = "app";
  static constexpr std::string_view kUrlVariable = "APP_URL";

  struct Table {
    TableName name;                // In the database.
    std::optional<Error> refusal;  // Why it cannot be followed as it is.
  };

  std::optional<std::string> url;  // Nothing if it holds a secret: kUrlVariable stands in for it.
  std::vector<Table> tables;

  // Each table becomes raw.<table>, or raw.<schema>_<table> outside "public", with a number added
  // if that is taken. A refused one is commented out, below its reason.
  std::string ToYaml() const;
};

}  // namespace headwater::api
