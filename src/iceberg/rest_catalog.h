#pragma once

#include <memory>
#include <string>

#include "iceberg/table.h"
#include "model/table_name.h"
#include "store/stores.h"

namespace headwater::iceberg {

// At most one way to authenticate is set.
struct RestOptions {
  std::string uri;        // With no trailing slash.
  std::string warehouse;  // The catalog's own name for it, if it has several.

  std::string token;

  std::string client_id;
  std::string client_secret;
  std::string token_uri;
  std::string scope = "catalog";

  std::string sigv4_service;
  std::string sigv4_region;

  // Whether new tables go under our warehouse, and not where the catalog puts them.
  bool places_tables = false;
};

class RestSession;

// The tables of a REST catalog.
class RestCatalogs {
 public:
  RestCatalogs(RestOptions options, std::shared_ptr<Stores> stores);

  // The table's schema is its namespace. `location` counts only if the options place tables.
  std::shared_ptr<Catalog> For(const TableName& name, const std::string& location) const;

 private:
  bool places_tables_;
  std::shared_ptr<RestSession> session_;
  std::shared_ptr<Stores> stores_;
};

}  // namespace headwater::iceberg
