#include "source/files/glob.h"

#include <fnmatch.h>

#include <algorithm>
#include <ranges>

#include "base/error.h"

namespace headwater::files {
namespace {

constexpr std::string_view kAnyFolders = "**";
constexpr std::string_view kWildcards = "*?[";
constexpr size_t kMaxParts = 62;

// What stands before the first wildcard, which it takes out of `pattern`.
std::string TakeLiteral(std::string_view& pattern) {
  std::string literal;
  for (; !pattern.empty() && !kWildcards.contains(pattern[0]); pattern.remove_prefix(1)) {
    if (pattern[0] == '\\' && pattern.size() > 1) pattern.remove_prefix(1);
    literal += pattern[0];
  }
  return literal;
}

}  // namespace

Glob::Glob(std::string_view pattern) {
  root_ = TakeLiteral(pattern);
  const size_t name = root_.rfind('/') + 1;
  const std::string rest =
      Escape(root_.substr(name)) + std::string(pattern.empty() ? "/**" : pattern);
  root_.resize(name);
  for (const auto part : rest | std::views::split('/')) {
    if (!part.empty()) parts_.emplace_back(part.begin(), part.end());
  }
  if (parts_.size() > kMaxParts)
    throw Error(ErrorKind::kConfig, "the path has too many parts", "Use ** for any folders.");
}

std::string Glob::Escape(std::string_view text) {
  std::string escaped;
  for (const char c : text) escaped.append(kWildcards.contains(c) || c == '\\' ? 1 : 0, '\\') += c;
  return escaped;
}

std::string Glob::Prefix() const {
  std::string_view first = parts_.front();
  return root_ + TakeLiteral(first);
}

bool Glob::is_recursive() const { return std::ranges::contains(parts_, kAnyFolders); }

Glob::States Glob::Closed(States states) const {
  for (size_t at = 0; at < parts_.size(); ++at) {
    if ((states >> at & 1) != 0 && parts_[at] == kAnyFolders) states |= States{2} << at;
  }
  return states;
}

Glob::States Glob::Advance(States states, const char* name) const {
  const bool is_hidden = name[0] == '.' || name[0] == '_';
  States next = 0;
  for (size_t at = 0; at < parts_.size(); ++at) {
    const std::string& part = parts_[at];
    if ((states >> at & 1) == 0 || (is_hidden && part[0] != name[0])) continue;
    if (part == kAnyFolders) {
      next |= States{1} << at;
    } else if (fnmatch(part.c_str(), name, 0) == 0) {
      next |= States{2} << at;
    }
  }
  return Closed(next);
}

bool Glob::Matches(std::string_view location) const {
  States states = Start();
  for (const auto name : location.substr(root_.size()) | std::views::split('/'))
    states = Advance(states, std::string(name.begin(), name.end()).c_str());
  return Accepts(states);
}

}  // namespace headwater::files
