#include "pipeline/suggestion.h"

#include <algorithm>
#include <format>
#include <numeric>
#include <utility>
#include <vector>

#include "sql/database.h"

namespace headwater {
namespace {

// The fewest insertions, deletions, replacements and swaps of neighbours that turn `a` into `b`.
size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::ranges::iota(row, 0);
  std::vector<size_t> last = row;
  for (size_t i = 1; i <= a.size(); ++i) {
    const std::vector<size_t> before_last = std::exchange(last, row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], before_last[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string SuggestNearest(std::string_view name, std::span<const std::string> known) {
  if (known.empty()) return {};
  const std::string folded = FoldCase(name);
  // Relative to length, or a short name would be nearest to everything.
  const auto distance = [&](const std::string& other) {
    return static_cast<double>(EditDistance(folded, FoldCase(other))) /
           static_cast<double>(std::max(name.size(), other.size()) + 1);
  };
  return std::format("Did you mean \"{}\"?", *std::ranges::min_element(known, {}, distance));
}

}  // namespace headwater
