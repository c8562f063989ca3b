#pragma once

#include <nlohmann/json.hpp>

#include <optional>
#include <string>

#include "iceberg/metadata.h"
#include "model/table_name.h"

// The bodies of a REST catalog's requests.
namespace headwater::iceberg {

// The catalog chooses the location if that is empty.
nlohmann::json CreateRequest(const std::string& name, const std::string& location,
                             const Definition& definition);

// It requires that the table, its schema and its main branch are still those of `base`.
nlohmann::json CommitRequest(const TableName& name, const Metadata& base, const Snapshot& snapshot,
                             const MetadataEdit& edit);

}  // namespace headwater::iceberg
