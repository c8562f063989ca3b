#pragma once

#include <cstddef>
#include <span>

namespace headwater {

// Given the sizes of things from oldest or largest to newest or smallest, how many of the last to
// merge: at least `fan_in`, or none. This keeps their number, and how often an item is rewritten,
// logarithmic in the total.
inline size_t CountToMerge(std::span<const size_t> sizes, size_t fan_in) {
  size_t count = 0;
  size_t later = 0;
  for (size_t taken = 1; taken <= sizes.size(); ++taken) {
    const size_t size = sizes[sizes.size() - taken];
    if (taken >= fan_in && fan_in / 2 * size <= later) count = taken;
    later += size;
  }
  return count;
}

}  // namespace headwater
