#pragma once

#include <cstdint>

namespace headwater {

// Makes Arrow allocate through the C library. Its own allocator keeps tens of megabytes of freed
// memory for each thread, and has no bound to set. Call it first, before any thread starts.
void UseOneAllocator();

// Bounds the freed memory that the allocator keeps to a small share of `memory_limit`.
void FitAllocatorTo(int64_t memory_limit);

}  // namespace headwater
