#pragma once

#include <string>
#include <vector>

#include "model/source.h"
#include "pipeline/config.h"

namespace headwater::api {

struct Checkup {
  std::string subject;  // "storage", "source app" or "tables".
  std::vector<Finding> findings;
};

// Checks everything that `run` needs, and changes nothing.
std::vector<Checkup> Doctor(const Config& config);

}  // namespace headwater::api
