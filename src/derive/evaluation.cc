#include "derive/evaluation.h"

#include <atomic>
#include <format>
#include <mutex>
#include <ranges>
#include <regex>

#include "base/parallel.h"
#include "derive/gathering.h"
#include "derive/output.h"

namespace headwater {
namespace {

constexpr size_t kMaxFailuresPerCommit = 10'000;

std::pair<RowSet, RowSet> Halves(RowSet rows) {
  RowSet first = rows.First(rows.size() / 2);
  rows -= first;
  return {std::move(first), std::move(rows)};
}

}  // namespace

// Our own errors have a remedy.
bool IsOfTheSql(const Error& error) {
  return error.kind() == ErrorKind::kInput && error.remedy().empty();
}

std::string WithoutValues(const std::string& message) {
  constexpr size_t kMaxBytes = 300;
  static const std::regex value(R"(['"].*['"]|['"].*$|-?\b\d[\d.e+:-]*)");
  const std::string line = message.substr(0, std::min(message.find('\n'), kMaxBytes));
  return std::regex_replace(line, value, "...");
}

Evaluator::Evaluator(Computation& computation, const Select& select, int threads,
                     Statement::Rows last)
    : computation_(computation),
      threads_(threads),
      statement_(select, DatabaseOptionsFor(computation.spec, threads)),
      last_(std::move(last)) {
  if (computation.spec.derivation.tree) walker_.emplace(computation.spec, computation.program);
}

NextBatch Evaluator::Start(std::vector<RowSet> rows) {
  for (const Computation::Failure& failure : computation_.failures)
    rows[failure.input] -= failure.row;
  std::vector<Statement::Rows> tables;
  for (const auto& [input, own] : std::views::zip(computation_.inputs, rows))
    tables.push_back(input->Read(std::move(own)));
  if (last_) tables.push_back(last_);
  const NextBatch next = statement_.Run(std::move(tables));
  return walker_ ? walker_->Run(next) : next;
}

// The threads take turns at the SQL's result. The errors of `take` are not the SQL's.
std::optional<Error> Evaluator::Try(const std::vector<RowSet>& rows, const TakeBatch& take) {
  std::mutex mutex;
  NextBatch next;
  std::atomic<bool> has_ended = false;
  std::optional<Error> failure;
  const auto pull = [&]() -> std::shared_ptr<arrow::RecordBatch> {
    const std::scoped_lock lock(mutex);
    if (has_ended) return nullptr;
    try {
      if (!next) next = Start(rows);
      if (auto batch = next()) return batch;
    } catch (const Error& error) {
      has_ended = true;
      if (!IsOfTheSql(error)) throw;
      failure = error;
    }
    has_ended = true;
    return nullptr;
  };
  OnThreads(take ? threads_ : 1, [&](int) {
    try {
      while (const auto batch = pull()) {
        if (take) take(batch);
      }
    } catch (...) {
      has_ended = true;
      throw;
    }
  });
  return failure;
}

std::string Evaluator::Describe(int input, const RowSet& row) const {
  Input& table = *computation_.inputs[input];
  const std::vector<int> columns = NamingColumns(table.schema());
  return std::format(
      "the row of {} with {}", computation_.spec.inputs[input].name.ToString(),
      DescribeRow(KeyFields({table.schema().fields, columns}), *table.Read(row)(0, 1, columns)()));
}

std::vector<std::string> Evaluator::FindCulprits(std::vector<RowSet> rows) {
  std::vector<std::string> culprits;
  for (int at = 0; at < std::ssize(rows); ++at) {
    const auto still_fails = [&](RowSet fewer) {
      std::swap(rows[at], fewer);
      if (Try(rows)) return true;
      rows[at] = std::move(fewer);
      return false;
    };
    if (still_fails({})) continue;
    for (bool narrows = true; narrows && rows[at].size() > 1;) {
      const auto [first, second] = Halves(rows[at]);
      narrows = still_fails(first) || still_fails(second);
    }
    if (rows[at].size() == 1) culprits.push_back(Describe(at, rows[at]));
  }
  return culprits;
}

void Evaluator::Sift(int input, const RowSet& rows, const WithTheRest& with_the_rest,
                     const std::function<void(Computation::Failure)>& take) {
  const std::optional<Error> failure = Try(with_the_rest(rows));
  if (!failure) return;
  if (rows.size() == 1) return take({input, rows, WithoutValues(failure->what())});
  const auto [first, second] = Halves(rows);
  Sift(input, first, with_the_rest, take);
  Sift(input, second, with_the_rest, take);
}

// A root's row is to blame for what it looks up, if it fails both alone and with its group. Other
// rows are only if they fail without that.
void Evaluator::SetAside(const std::vector<RowSet>& rows) {
  using enum Gathering::Groups;
  const Scope& scope = computation_.program.followed();
  std::vector<Computation::Failure> found;
  const auto blame = [&](Computation::Failure failure) {
    failure.reason = std::format("the SQL fails on {}: {}", Describe(failure.input, failure.row),
                                 failure.reason);
    if (computation_.failures.size() + found.size() == kMaxFailuresPerCommit)
      throw Error(
          ErrorKind::kInput,
          std::format("over {} rows fail at once, and {}", kMaxFailuresPerCommit, failure.reason),
          "Make the SQL hold for them, such as with try_cast or try(...).");
    found.push_back(std::move(failure));
  };
  for (const int input : RootsOf(scope)) {
    const auto gather = [&](Gathering::Groups groups, const RowSet& some) {
      std::vector<RowSet> roots(rows.size());
      roots[input] = some;
      Gathering gathering(scope, computation_.inputs);
      gathering.GatherFrom(roots, groups);
      return gathering.Now();
    };
    if (Try(gather(kAsGiven, {}))) continue;
    RowSet failing;  // The groups that have been tried.
    RowSet sound;
    Sift(input, rows[input], std::bind_front(gather, kAsGiven), [&](Computation::Failure failure) {
      const auto is_among = [&](const RowSet& set) { return (RowSet(failure.row) -= set).empty(); };
      if (!is_among(failing) && !is_among(sound)) {
        const std::vector<RowSet> group = gather(kFilledUp, failure.row);
        (Try(group) ? failing : sound) |= group[input];
      }
      if (is_among(failing)) blame(std::move(failure));
    });
  }
  for (int input = 0; input < std::ssize(rows) && found.empty(); ++input) {
    const auto with_the_rest = [&](const RowSet& some) {
      std::vector<RowSet> all = rows;
      all[input] = some;
      return all;
    };
    if (!RootsOf(scope).contains(input) && !Try(with_the_rest({})))
      Sift(input, rows[input], with_the_rest, blame);
  }
  if (found.empty()) return;
  std::ranges::move(found, std::back_inserter(computation_.failures));
  throw RowsSetAside();
}

void Evaluator::Run(std::vector<RowSet> rows, const TakeBatch& take) {
  const bool rejects = computation_.spec.derivation.rejects;
  for (const auto& [tried, own] : std::views::zip(computation_.tried, rows)) tried |= own;
  const std::optional<Error> failure = Try(rows, take);
  if (!failure) return;
  if (rejects) SetAside(rows);
  const std::vector<std::string> culprits = FindCulprits(std::move(rows));
  throw Error(
      ErrorKind::kInput,
      std::format("the SQL fails{}{}: {}", culprits.empty() ? "" : " on ",
                  Joined(culprits, " and "), WithoutValues(failure->what())),
      std::format("Mend the input, or make the SQL hold for any value, such as with try_cast or "
                  "try(...).{}",
                  rejects || culprits.empty()
                      ? ""
                      : "\nTo set such rows aside and go on, give the table `on_error: reject`."));
}

}  // namespace headwater
