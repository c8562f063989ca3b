#pragma once

#include "table/writer.h"

namespace headwater {

// Stages changes, which may be late or repeated where a table has an order. A
// truncate spares the rows whose positions are later than its own. For kRekey, see Decoded.
void StageInOrder(TableWriter& writer, const ChangeBatch& changes);

}  // namespace headwater
