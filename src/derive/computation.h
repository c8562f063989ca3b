#pragma once

#include "derive/input.h"
#include "derive/program.h"

namespace headwater {

// A table's program, with the inputs that it runs on.
struct Computation {
  // `spec` and `pool` must outlive it. Throws a config error.
  Computation(const DerivedSpec& spec, std::span<const Version> versions, ThreadPool& pool,
              const std::stop_token& stop)
      : spec(spec), program(Program::Compile(spec, LayoutsOf(versions))) {
    for (const auto& [version, seen] : std::views::zip(versions, program.select.tables))
      inputs.push_back(std::make_unique<Input>(version, seen.columns, spec, pool, stop));
  }

  static std::vector<InputLayout> LayoutsOf(std::span<const Version> versions) {
    std::vector<InputLayout> layouts;
    for (const Version& version : versions) layouts.push_back(InputLayout::Of(*version.table));
    return layouts;
  }

  // An input's row that the SQL fails on.
  struct Failure {
    int input = 0;
    RowSet row;
    std::string reason;
  };

  const DerivedSpec& spec;
  const Program program;
  Inputs inputs;

  // Under `on_error: reject`, for the next commit: the rows that are set aside, and those of each
  // input that the SQL has been given.
  std::vector<Failure> failures;
  std::vector<RowSet> tried;
};

}  // namespace headwater
