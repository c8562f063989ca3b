#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/source.h"

namespace headwater {

inline Finding Fine(std::string message) { return {.message = std::move(message)}; }

// What `doctor` has found about one database.
class Findings {
 public:
  static Finding Problem(const Error& error) {
    return {.level = Finding::Level::kProblem, .message = error.what(), .remedy = error.remedy()};
  }

  // Throws the problem, if there is one, for those who cannot go on with it.
  static void Require(const std::optional<Finding>& problem, ErrorKind kind = ErrorKind::kConfig) {
    if (!problem || problem->level != Finding::Level::kProblem) return;
    const std::string& on_rds = problem->rds_remedy;
    throw Error(kind, problem->message,
                problem->remedy + (on_rds.empty() ? "" : "\nOn RDS: " + on_rds));
  }

  void Add(Finding finding) { all_.push_back(std::move(finding)); }

  // Adds what `checker` returns or throws. A problem that stands in the way of several checks is
  // reported once.
  void Check(const auto& checker) {
    try {
      if (const std::optional<Finding> finding = checker()) Add(*finding);
    } catch (const Error& error) {
      if (!std::ranges::contains(all_, std::string_view(error.what()), &Finding::message))
        Add(Problem(error));
    }
  }

  void AddNotices(const TableDescription& description) {
    for (const std::string& notice : description.notices)
      Add({.level = Finding::Level::kWarning, .message = notice});
  }

  std::vector<Finding> Take() { return std::move(all_); }

 private:
  std::vector<Finding> all_;
};

}  // namespace headwater
