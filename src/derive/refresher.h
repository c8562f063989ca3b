#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "derive/adding.h"
#include "derive/gathering.h"
#include "derive/output.h"
#include "derive/program.h"

namespace headwater {

// Stages what the inputs' changes make of a table, by computing the scopes that they touch.
class Refresher {
 public:
  // The arguments must outlive it.
  Refresher(const DerivedSpec& spec, const Program& program, const Inputs& inputs)
      : spec_(spec), program_(program), inputs_(inputs) {}

  // False if all of the table must be computed instead. What is staged is then wrong. Throws an
  // input error if the SQL fails, or a key is bad.
  bool Refresh(Output& output);

  // Brings up to date the indexes that a change would need.
  void Prepare(Output& output) const;

 private:
  bool ReplaceScopes(Output& output);
  bool ReplaceRows(Output& output);
  bool AddUp(Output& output, const Program::Adding& adding);

  using Sink = std::function<void(const std::shared_ptr<arrow::RecordBatch>&)>;
  void Compute(const Gathering& gathering, const Sink& take);

  // False if the SQL fails. It did not on all the rows, so that is for lack of some.
  bool ComputeBefore(const Gathering& gathering, const Sink& take);
  Statement& statement();

  const DerivedSpec& spec_;
  const Program& program_;
  const Inputs& inputs_;
  std::optional<Statement> statement_;
  std::optional<Adder> adder_;
};

}  // namespace headwater
