#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pipeline/config.h"
#include "sql/database.h"

namespace headwater::api {

struct Rows {
  QueryResult result;
  std::vector<TableName> incomplete;  // The tables read whose copy has not finished.
  std::vector<std::string> notes;     // Such as which snapshot a time came to.
};

// SQL over the config's tables, each at its current snapshot or as of a time, a snapshot or a pin.
// It contacts no source.
Rows Query(const Config& config, const std::string& sql,
           const std::optional<std::string>& as_of = {});

// The batches of `next`, in their order, as `select *` gives them.
QueryResult SelectAll(const Schema& schema, TableScan::NextBatch next);

struct Lookup {
  Rows rows;  // In the order of the keys, and in the types that Query gives.
  int64_t keys = 0;
  int64_t missing = 0;
};

// Rows by key, through the index. `values` has one text for each column of each key.
Lookup Get(const Config& config, const std::string& table, std::span<const std::string> values);

}  // namespace headwater::api
