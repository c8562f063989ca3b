#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace headwater::mysql {

struct SqlWord {
  enum class Kind { kBare, kQuoted, kString, kSymbol };

  Kind kind = Kind::kSymbol;
  std::string text;  // Without its quotes. A string has none: it may be a row's value.

  bool is_name() const { return kind == Kind::kBare || kind == Kind::kQuoted; }

  // Whether it is this keyword, which is given in lower case, or this symbol.
  bool Is(std::string_view keyword) const;
};

// What of a session's sql_mode and state bears on a statement.
struct SqlMode {
  bool ansi_quotes = false;
  bool no_backslash_escapes = false;
  bool is_strict = false;
  bool pads_chars = false;
  bool uses_temporary = false;  // It may name a temporary table.
};

inline constexpr size_t kMaxSqlWords = 1'000'000;

// Leaves out comments, but for those that the server runs. It stops at kMaxSqlWords.
std::vector<SqlWord> SplitSql(std::string_view sql, const SqlMode& mode);

// Takes words from front to back. Past the end it finds nothing.
class SqlScanner {
 public:
  explicit SqlScanner(std::span<const SqlWord> words) : rest_(words) {}

  bool Sees(std::initializer_list<std::string_view> any_of) const;
  bool Take(std::initializer_list<std::string_view> any_of);
  bool Take(std::string_view keyword) { return Take({keyword}); }

  // Empty if no name comes next.
  std::string TakeName();

  // Passes over one word, or all that a parenthesis encloses, which it returns.
  std::span<const SqlWord> Skip();

  // What comes before the next comma that no parenthesis encloses. It takes the comma too.
  SqlScanner TakeClause();

  bool done() const { return rest_.empty(); }
  std::span<const SqlWord> rest() const { return rest_; }

 private:
  std::span<const SqlWord> rest_;
};

}  // namespace headwater::mysql
