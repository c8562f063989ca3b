#pragma once

#include "table/writer.h"

namespace headwater {

// Stages Debezium's changes in a table that has an order, where they may be late or repeated. A
// truncate spares the rows whose positions are later than its own. For kRekey, see Decoded.
void StageInOrder(TableWriter& writer, const ChangeBatch& changes);

}  // namespace headwater
