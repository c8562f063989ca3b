#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace headwater {

// How far the copy of one table has come.
struct CopyProgress {
  std::string table;
  int64_t rows = 0;       // Read since this process began or resumed the copy.
  double fraction = 0;    // Of the whole copy, with what earlier runs did.
  bool finished = false;  // The last report: the copy is done, or was interrupted.
};

// Called a few times a second for each table being copied, from any thread.
using ProgressListener = std::function<void(const CopyProgress&)>;

}  // namespace headwater
