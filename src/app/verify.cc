#include <algorithm>
#include <format>

#include "api/requests.h"
#include "app/commands.h"
#include "app/console.h"
#include "app/json.h"
#include "app/waiting.h"

namespace headwater::app {
namespace {

// The keys are written by hand, since a number may have more digits than a double.
std::string ToJsonText(const std::string& table, const api::Verification& found, bool repair) {
  const Verdict& verdict = found.verdict;
  std::string text = Json{{"table", table},
                          {"compared", verdict.compared},
                          {"missing", verdict.missing},
                          {"extra", verdict.extra},
                          {"different", verdict.different},
                          {"repaired", repair && verdict.differences() > 0}}
                         .dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
  std::string keys;
  if (found.keys)
    WriteRows(*found.keys, Format::kJsonLines, [&](std::string_view lines) { keys += lines; });
  if (!keys.empty()) keys.pop_back();
  std::ranges::replace(keys, '\n', ',');
  text.pop_back();
  return std::format("{},\"keys\":[{}]}}\n", text, keys);
}

void PrintText(const std::string& table, const api::Verification& found, bool repair) {
  const Verdict& verdict = found.verdict;
  if (verdict.differences() == 0) {
    Print(std::format("{} equals its source: compared {} rows.\n", table,
                      FormatCount(verdict.compared)));
    return;
  }
  if (found.keys) WriteRows(*found.keys, Format::kTable, Print);
  Print(std::format(
      "{}{} {} from its source: {} missing, {} extra and {} different, of {} rows.\n{}\n",
      verdict.differences() > Verdict::kMaxKeys ? "...\n" : "", table,
      repair ? "differed" : "differs", FormatCount(verdict.missing), FormatCount(verdict.extra),
      FormatCount(verdict.different), FormatCount(verdict.compared),
      repair ? "They are repaired." : "To mend them, add --repair."));
}

}  // namespace

int VerifyCommand(const std::filesystem::path& config_file, const std::string& table,
                  const std::optional<std::string>& shard, bool repair, bool json) {
  const ConsoleWaiting waiting;
  const api::Verification found =
      api::Verify(OpenConfig(config_file), table, shard, repair, waiting);
  if (json) {
    Print(ToJsonText(table, found, repair));
  } else {
    PrintText(table, found, repair);
  }
  return repair || found.verdict.differences() == 0 ? kSuccess : kFailure;
}

}  // namespace headwater::app
