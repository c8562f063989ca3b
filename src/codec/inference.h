#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "codec/records.h"
#include "model/schema.h"

namespace headwater {

// Finds for each column the first type that holds all its values as they were written: long,
// double, boolean, date, timestamp, timestamptz, or else string. JSON's strings stay strings, and
// so does text such as 007.
class Inference {
 public:
  void Add(const Field& field, Records::Notation notation,
           const std::shared_ptr<arrow::Array>& cells);

  // In the order in which they came. A column with no value is a string.
  std::vector<Field> Finish() const;

 private:
  struct Column {
    std::string name;
    std::vector<Type> candidates;
    bool has_values = false;
  };

  std::vector<Column> columns_;
  std::map<std::string, size_t> places_;
};

}  // namespace headwater
