#include "source/kafka/topic_patterns.h"

#include <fnmatch.h>

#include <algorithm>

#include "base/error.h"

namespace headwater::kafka {

TopicPatterns::TopicPatterns(std::span<const std::string> patterns) {
  const auto refuse = [] {
    throw Error(ErrorKind::kConfig, "it is not a topic or a pattern",
                "Give a name of letters, digits, dots, _ and -, a glob such as 'shop.*', or a "
                "regular expression that begins with ^.");
  };
  for (const std::string& pattern : patterns) {
    if (pattern.starts_with('^')) {
      try {
        expressions_.emplace_back(pattern);
      } catch (const std::regex_error&) {
        refuse();
      }
    } else if (pattern.find_first_of("*?[") != std::string::npos) {
      globs_.push_back(pattern);
    } else if (std::ranges::all_of(pattern, [](unsigned char c) {
                 return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-';
               })) {
      names_.insert(pattern);
    } else {
      refuse();
    }
  }
}

bool TopicPatterns::Matches(const std::string& topic) const {
  if (names_.contains(topic)) return true;
  return !topic.starts_with("__") &&
         (std::ranges::any_of(globs_,
                              [&](const std::string& glob) {
                                return fnmatch(glob.c_str(), topic.c_str(), 0) == 0;
                              }) ||
          std::ranges::any_of(expressions_, [&](const std::regex& expression) {
            return std::regex_match(topic, expression);
          }));
}

}  // namespace headwater::kafka
