#pragma once

#include <string>
#include <vector>

#include "derive/program.h"

namespace headwater {

// How a table is kept, for people.
struct Explanation {
  struct IndexOn {
    std::string table;
    std::vector<std::string> values;
  };

  static Explanation Of(const DerivedSpec& spec, const Program& program);

  std::string scope;  // "row", "group", "tree" or "table".
  std::string summary;
  bool adds = false;
  std::vector<std::string> inputs;
  std::vector<std::string> read_whole;
  std::vector<IndexOn> indexes;
  std::vector<std::string> advice;
};

}  // namespace headwater
