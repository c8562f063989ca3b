#include "derive/failing_rows.h"

#include <format>
#include <ranges>

namespace headwater {
namespace {

Key UsedOf(const Computation& computation, int input) {
  return Key::Of(computation.program.used[input] | std::ranges::to<std::vector>());
}

void VisitPlaces(Computation& computation, int input, const RowSet& rows, Input::Gone gone,
                 const std::function<void(const std::string&)>& visit) {
  const std::string name = computation.spec.inputs[input].name.ToString();
  computation.inputs[input]->Hash(UsedOf(computation, input), rows, gone, KeyHasher::Nulls::kWanted,
                                  [&](const std::vector<KeyHash>& hashes) {
                                    for (const KeyHash& hash : hashes)
                                      visit(std::format("{}, {:016x}", name, hash.high));
                                  });
}

std::vector<Reject> Describe(Computation& computation) {
  std::vector<Reject> rejects;
  std::map<int, Statement> as_json;
  for (const auto& [input, row, reason] : computation.failures) {
    Input& table = *computation.inputs[input];
    const std::vector<Field> fields =
        KeyFields({table.schema().fields, UsedOf(computation, input).columns});
    Statement& statement =
        as_json
            .try_emplace(
                input,
                Select{.sql = {.text = "select to_json(struct_pack(*columns(*))) from given"},
                       .tables = {{{"main", "given"}, {fields}}}})
            .first->second;
    const auto text = statement.RunWhole({Statement::RowsOf({table.reader().Scan(row, fields)()})});
    VisitPlaces(computation, input, row, Input::Gone::kLeftOut, [&](const std::string& place) {
      rejects.push_back(
          {place, reason, std::nullopt, arrow::StringArray(text->column_data(0)).GetString(0)});
    });
  }
  return rejects;
}

}  // namespace

FailingRows::FailingRows(const DerivedSpec& spec, ThreadPool& pool, ThreadPool& upkeep_pool)
    : rejects_(spec.name, spec.rejects, spec.writer, pool, upkeep_pool),
      places_(rejects_.ReadPlaces() | std::ranges::to<std::set>()) {}

void FailingRows::Commit(Computation& computation, bool is_whole) {
  std::set<std::string> passed = is_whole ? places_ : std::set<std::string>();
  for (int input = 0; !is_whole && !places_.empty() && input < std::ssize(computation.inputs);
       ++input) {
    VisitPlaces(computation, input, computation.tried[input], Input::Gone::kToo,
                [&](const std::string& place) {
                  if (places_.contains(place)) passed.insert(place);
                });
  }
  std::vector<Reject> failed = Describe(computation);
  for (const Reject& reject : failed) passed.erase(reject.place);
  std::erase_if(failed,
                [this](const Reject& reject) { return !places_.insert(reject.place).second; });
  for (const std::string& place : passed) places_.erase(place);
  rejects_.StageRemoval({passed.begin(), passed.end()});
  rejects_.Stage(failed);
  rejects_.Commit();
}

}  // namespace headwater
