#include "api/doctor.h"

#include <array>
#include <format>
#include <utility>

#include "app/commands.h"
#include "app/console.h"
#include "app/json.h"
#include "app/text_table.h"

namespace headwater::app {
namespace {

constexpr int kIndent = 11;

std::string_view NameOf(Finding::Level level) {
  return std::array{"ok", "warning", "problem"}[std::to_underlying(level)];
}

std::string Text(const Finding& finding) {
  std::string text = finding.message;
  if (!finding.remedy.empty()) text += "\n" + finding.remedy;
  if (!finding.rds_remedy.empty()) text += "\nOn RDS: " + finding.rds_remedy;
  return std::format("  {:<{}}{}\n", NameOf(finding.level), kIndent - 2, Hang(text, kIndent));
}

}  // namespace

int DoctorCommand(const std::filesystem::path& config_file, bool json) {
  std::string text;
  Json list = Json::array();
  int problems = 0;
  for (const auto& [subject, findings] : api::Doctor(LoadConfig(config_file))) {
    text += Printable(subject) + "\n";
    for (const Finding& finding : findings) {
      if (finding.level == Finding::Level::kProblem) ++problems;
      text += Text(finding);
      list.push_back({{"subject", subject},
                      {"level", NameOf(finding.level)},
                      {"message", finding.message},
                      {"remedy", NullIfEmpty(finding.remedy)},
                      {"rds_remedy", NullIfEmpty(finding.rds_remedy)}});
    }
  }
  text += problems == 0 ? "\nNo problems.\n"
                        : std::format("\n{} problem{}.\n", problems, problems == 1 ? "" : "s");
  Print(json ? ToText(list) : text);
  return problems == 0 ? kSuccess : kFailure;
}

}  // namespace headwater::app
