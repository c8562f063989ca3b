#pragma once

#include "iceberg/table.h"

// Tables that another engine writes. Any commit throws WrittenByAnother().
namespace headwater::iceberg {

std::shared_ptr<Catalog> ReadOnly(std::shared_ptr<Catalog> catalog);

// With no catalog to ask, the table is the file in metadata/ whose name has the highest number.
std::shared_ptr<Catalog> ReadOnly(std::shared_ptr<ObjectStore> store, std::string location);

Error WrittenByAnother();

}  // namespace headwater::iceberg
