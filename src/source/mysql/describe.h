#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model/source.h"
#include "source/mysql/server.h"
#include "source/mysql/source_table.h"

namespace headwater::mysql {

// The shape of a table as it is now, with its columns numbered from one and no `as_of`. Throws an
// input or config error, with its remedy, for one that cannot be followed.
Shape DescribeShape(Server& server, const TableRequest& request);

// Those of its checks that need no right and no setting.
void CheckStorageAndKey(const CatalogTable& table, const std::vector<std::string>& requested_key);

std::shared_ptr<const SourceTable> PlanReads(Server& server, Shape shape,
                                             const TableRequest& request);
TableDescription DescriptionOf(const SourceTable& table);

}  // namespace headwater::mysql
