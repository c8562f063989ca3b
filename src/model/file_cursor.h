#pragma once

#include <cstddef>
#include <cstdint>

#include "model/messages.h"

// A file's cursor is identified by a sum over the records before it, so that reading goes on only
// if those are the same.
namespace headwater {

// What the record adds to that sum.
uint64_t ShareOfIdentity(const Messages& store, const Message& message);

// The cursor that stands before the portion's message of this index, be it of a file or not.
Cursor CursorBefore(const Portion& portion, size_t message);

}  // namespace headwater
