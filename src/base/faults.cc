#include "base/faults.h"

#include <fnmatch.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <format>
#include <fstream>
#include <ranges>
#include <string>
#include <thread>

#include "base/error.h"

namespace headwater {
namespace {

struct Rule {
  std::string pattern;
  int64_t only_match = 0;
  std::string action;
  std::string argument;
  std::atomic<int64_t> matches = 0;
};

std::deque<Rule> ReadRules() {
  std::deque<Rule> rules;
  const char* variable = std::getenv("HEADWATER_FAULTS");
  for (const auto part : std::string_view(variable ? variable : "") | std::views::split(';')) {
    const std::string text(part.begin(), part.end());
    const size_t equals = text.find('=');
    if (equals == std::string::npos) continue;
    const size_t at = std::min(text.find('@'), equals);
    const size_t colon = text.find(':', equals);
    Rule& rule = rules.emplace_back();
    rule.pattern = text.substr(0, at);
    if (at < equals) rule.only_match = std::stoll(text.substr(at + 1));
    rule.action = text.substr(equals + 1, colon - equals - 1);
    if (colon != std::string::npos) rule.argument = text.substr(colon + 1);
  }
  return rules;
}

void Fire(const Rule& rule, const std::string& point) {
  using std::chrono::milliseconds;
  if (rule.action == "kill") {
    std::raise(SIGKILL);
  } else if (rule.action == "error") {
    throw Error::FromErrno("injected fault at " + point, ENOSPC);
  } else if (rule.action == "sleep") {
    std::this_thread::sleep_for(milliseconds(std::stoll(rule.argument)));
  } else if (rule.action == "gate") {
    std::ofstream(rule.argument + ".reached").flush();
    while (!std::filesystem::exists(rule.argument)) std::this_thread::sleep_for(milliseconds(5));
  } else if (rule.action == "trace") {
    std::ofstream(rule.argument, std::ios::app) << point + "\n";
  } else {
    throw Error(ErrorKind::kConfig, "HEADWATER_FAULTS has the unknown action " + rule.action);
  }
}

}  // namespace

void FaultPoint(std::string_view step, std::string_view subject) {
  static std::deque<Rule> rules = ReadRules();
  if (rules.empty()) return;
  const std::string point = std::format("{}:{}", step, subject);
  for (Rule& rule : rules) {
    if (fnmatch(rule.pattern.c_str(), point.c_str(), 0) != 0) continue;
    if (++rule.matches == rule.only_match || rule.only_match == 0) Fire(rule, point);
  }
}

}  // namespace headwater
