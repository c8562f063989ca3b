#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace headwater::files {

// A shell's pattern for paths, in which a part that is ** stands for any folders. One that has no
// wildcard is a file, or all that a folder holds. No wildcard matches the first character of a name
// that begins with . or _, as files do that are not yet whole.
class Glob {
 public:
  // Which of its parts may match the next name. Zero once none can.
  using States = uint64_t;

  // Throws a config error.
  explicit Glob(std::string_view pattern);

  // A pattern that matches only this text.
  static std::string Escape(std::string_view text);

  // The folder that holds every match, with its last slash; and what their locations begin with.
  const std::string& root() const { return root_; }
  std::string Prefix() const;

  States Start() const { return Closed(1); }
  States Advance(States states, const char* name) const;
  bool Accepts(States states) const { return (states >> parts_.size() & 1) != 0; }
  bool MayGoDeeper(States states) const { return (states & ~(States{1} << parts_.size())) != 0; }
  bool is_recursive() const;

  // For a location that begins with the root.
  bool Matches(std::string_view location) const;

 private:
  States Closed(States states) const;

  std::string root_;
  std::vector<std::string> parts_;
};

}  // namespace headwater::files
