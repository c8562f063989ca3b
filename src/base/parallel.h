#pragma once

#include <functional>

namespace headwater {

// How many calls of ForEachInParallel's function run at a time.
int ParallelThreads();

// Calls `function` with each number below `count`, on the threads that all tables share, and waits.
// Once a call throws, no more begin, and this throws the same. `function` must not call this in
// turn.
void ForEachInParallel(int count, const std::function<void(int)>& function);

// Likewise all at once, on this thread and on others of their own. So the calls may wait for each
// other, and may call ForEachInParallel.
void OnThreads(int count, const std::function<void(int)>& function);

}  // namespace headwater
