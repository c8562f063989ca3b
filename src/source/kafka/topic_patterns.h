#pragma once

#include <regex>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace headwater::kafka {

// Topics by name, by glob, or by a regular expression that begins with ^.
class TopicPatterns {
 public:
  // Throws a config error.
  explicit TopicPatterns(std::span<const std::string> patterns);

  // Only its name matches one of Kafka's own topics.
  bool Matches(const std::string& topic) const;

  const std::set<std::string>& names() const { return names_; }
  bool varies() const { return !globs_.empty() || !expressions_.empty(); }

 private:
  std::set<std::string> names_;
  std::vector<std::string> globs_;
  std::vector<std::regex> expressions_;
};

}  // namespace headwater::kafka
