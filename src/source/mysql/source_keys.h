#pragma once

#include <string>
#include <string_view>
#include <vector>

// The values of a key's columns, each as the text that SelectSql gives, in the form in which they
// are stored: a version, then each after its length.
namespace headwater::mysql {

using KeyValues = std::vector<std::string>;

void BeginKey(std::string& out);
void AppendKeyValue(std::string_view text, std::string& out);

// Throws an input error.
KeyValues ParseKey(std::string_view stored);

// The keys above `after` and up to `until`, in the order of their index. Either may give only the
// first columns, and `after` none.
struct KeyBounds {
  KeyValues after;
  KeyValues until;

  static KeyBounds Parse(std::string_view stored);
  std::string ToString() const;
};

}  // namespace headwater::mysql
