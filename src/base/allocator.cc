#include "base/allocator.h"

#include <malloc.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

namespace headwater {

void UseOneAllocator() { setenv("ARROW_DEFAULT_MEMORY_POOL", "system", /*overwrite=*/0); }

void FitAllocatorTo(int64_t memory_limit) {
  constexpr int64_t kLargestThreshold = 32 << 20;  // glibc's
  const auto large = static_cast<int>(std::min(memory_limit / 256, kLargestThreshold));
  // A large block goes back to the system when it is freed. Small ones are reused.
  mallopt(M_MMAP_THRESHOLD, large);
  mallopt(M_TRIM_THRESHOLD, 8 * large);
  mallopt(M_ARENA_MAX, static_cast<int>(std::thread::hardware_concurrency()));
}

}  // namespace headwater
