#include "source/mysql/sql_words.h"

#include <algorithm>
#include <cctype>

namespace headwater::mysql {
namespace {

using Kind = SqlWord::Kind;

bool IsOfName(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '$' || c >= 0x80; }

void SkipPast(std::string_view& sql, std::string_view end, size_t from) {
  const size_t found = sql.find(end, from);
  sql.remove_prefix(found == std::string_view::npos ? sql.size() : found + end.size());
}

// A doubled quote stands for one.
std::string TakeQuoted(std::string_view& sql, bool has_escapes) {
  const char quote = sql.front();
  std::string text;
  size_t at = 1;
  for (; at < sql.size(); ++at) {
    if (sql[at] == quote && !sql.substr(at + 1).starts_with(quote)) break;
    if (sql[at] == quote || (has_escapes && sql[at] == '\\')) ++at;
    text += sql.substr(at, 1);
  }
  sql.remove_prefix(std::min(at + 1, sql.size()));
  return text;
}

}  // namespace

bool SqlWord::Is(std::string_view keyword) const {
  return (kind == Kind::kBare || kind == Kind::kSymbol) &&
         std::ranges::equal(text, keyword, {}, [](unsigned char c) { return std::tolower(c); });
}

// The server blanks the "!" of a comment that it did not run before it logs the statement.
std::vector<SqlWord> SplitSql(std::string_view sql, const SqlMode& mode) {
  std::vector<SqlWord> words;
  bool in_running_comment = false;
  while (!sql.empty() && words.size() < kMaxSqlWords) {
    const char c = sql.front();
    if (sql.starts_with("/*!")) {
      in_running_comment = true;
      sql.remove_prefix(std::min(sql.find_first_not_of("0123456789", 3), sql.size()));
    } else if (in_running_comment && sql.starts_with("*/")) {
      in_running_comment = false;
      sql.remove_prefix(2);
    } else if (sql.starts_with("/*")) {
      SkipPast(sql, "*/", 2);
    } else if (c == '#' || (sql.starts_with("--") &&
                            (sql.size() == 2 || static_cast<unsigned char>(sql[2]) <= ' '))) {
      SkipPast(sql, "\n", 1);
    } else if (c == '`' || (c == '"' && mode.ansi_quotes)) {
      words.push_back({Kind::kQuoted, TakeQuoted(sql, /*has_escapes=*/false)});
    } else if (c == '\'' || c == '"') {
      TakeQuoted(sql, !mode.no_backslash_escapes);
      words.push_back({Kind::kString});
    } else {
      const size_t size = std::ranges::find_if_not(sql, IsOfName) - sql.begin();
      if (size > 0) words.push_back({Kind::kBare, std::string(sql.substr(0, size))});
      if (size == 0 && c > ' ' && c != ';') words.push_back({Kind::kSymbol, {c}});
      sql.remove_prefix(std::max<size_t>(size, 1));
    }
  }
  return words;
}

bool SqlScanner::Sees(std::initializer_list<std::string_view> any_of) const {
  return !done() &&
         std::ranges::any_of(any_of, [&](auto keyword) { return rest_.front().Is(keyword); });
}

bool SqlScanner::Take(std::initializer_list<std::string_view> any_of) {
  if (!Sees(any_of)) return false;
  rest_ = rest_.subspan(1);
  return true;
}

std::string SqlScanner::TakeName() {
  if (done() || !rest_.front().is_name()) return {};
  return Skip().front().text;
}

std::span<const SqlWord> SqlScanner::Skip() {
  size_t size = 0;
  for (int depth = 0; size < rest_.size() && (size == 0 || depth > 0); ++size)
    depth += rest_[size].Is("(") ? 1 : rest_[size].Is(")") ? -1 : 0;
  const std::span<const SqlWord> skipped = rest_.first(size);
  rest_ = rest_.subspan(size);
  return size >= 2 ? skipped.subspan(1, size - 2) : skipped;
}

SqlScanner SqlScanner::TakeClause() {
  const std::span<const SqlWord> all = rest_;
  while (!done() && !Sees({","})) Skip();
  const SqlScanner clause(all.first(all.size() - rest_.size()));
  Take(",");
  return clause;
}

}  // namespace headwater::mysql
