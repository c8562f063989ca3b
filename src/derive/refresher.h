#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "derive/adding.h"
#include "derive/evaluation.h"
#include "derive/gathering.h"
#include "derive/output.h"

namespace headwater {

// Stages what the inputs' changes make of a table, by computing the scopes that they touch.
class Refresher {
 public:
  // The computation must outlive it.
  explicit Refresher(Computation& computation) : computation_(computation) {}

  // False if all of the table must be computed instead. What is staged is then wrong. Throws like
  // Evaluator::Run, and an input error if a key is bad.
  bool Refresh(Output& output);

  // Brings up to date the indexes that a change would need.
  void Prepare(Output& output) const;

 private:
  bool Follow(Output& output);
  bool ReplaceScopes(Output& output);
  bool ReplaceKept(Output& output);
  bool ReplaceRows(Output& output);
  bool AddUp(Output& output, const Program::Adding& adding);

  void Compute(const Gathering& gathering, const TakeBatch& take);

  // False if the SQL fails. It did not on all the rows, so that is for lack of some.
  bool ComputeBefore(const Gathering& gathering, const TakeBatch& take);
  Evaluator& evaluator();

  Computation& computation_;
  const DerivedSpec& spec_ = computation_.spec;
  const Program& program_ = computation_.program;
  const Inputs& inputs_ = computation_.inputs;
  std::optional<Evaluator> evaluator_;
  std::optional<Adder> adder_;
};

}  // namespace headwater
