#pragma once

#include "derive/computation.h"
#include "sync/rejects.h"

namespace headwater {

// Keeps a table's rejects equal to the rows of its inputs that its SQL fails on. A row's place is
// its input and the hash of the columns that the SQL uses.
class FailingRows {
 public:
  // The pools must outlive it.
  FailingRows(const DerivedSpec& spec, ThreadPool& pool, ThreadPool& upkeep_pool);

  // Adds the computation's failures, and removes the rows that are gone or have now passed. With
  // `is_whole`, that is all the others.
  void Commit(Computation& computation, bool is_whole);

  Rejects& table() { return rejects_; }

 private:
  Rejects rejects_;
  std::set<std::string> places_;
};

}  // namespace headwater
