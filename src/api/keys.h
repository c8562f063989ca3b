#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <span>
#include <string>

#include "model/schema.h"

namespace headwater::api {

// Reads keys as a user writes them, one text for each key column and one key after another, into
// a batch of the key's columns. Nothing is rounded. Throws a config error that gives the right
// form.
std::shared_ptr<arrow::RecordBatch> ParseKeys(const Schema& schema,
                                              std::span<const std::string> values);

}  // namespace headwater::api
