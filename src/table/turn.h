#pragma once

#include <string>

#include "base/random.h"
#include "base/units.h"
#include "iceberg/table.h"

namespace headwater {

// Keeps a slow writer from losing for ever to a fast one. A writer that has lost twice claims the
// next turn in a table property, which takes little enough time to win. The others wait until it
// has committed, or for as long as it asked, by their own clocks. Correctness never rests on it.
class Turn {
 public:
  // Whether another writer has the turn.
  bool MustWait(const iceberg::Table& table);

  // Unless another writer has it.
  void Claim(const iceberg::Table& table, Duration length);

  // Has the edit end any turn.
  static void End(const iceberg::Table& table, iceberg::MetadataEdit& edit);

 private:
  std::string id_ = RandomUuid();
  std::string seen_;
  Timestamp seen_at_;
};

}  // namespace headwater
