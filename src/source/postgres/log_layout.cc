#include "source/postgres/log_layout.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

namespace headwater::postgres {
namespace {

using Column = LogLayout::Column;
using Logged = std::span<const RelationMessage::Column>;

constexpr uint32_t kTextOid = 25;
constexpr uint32_t kVarcharOid = 1043;

// The places of the columns that are not generated.
std::vector<size_t> PlainPlaces(Logged logged, const LogLayout& earlier, const LogLayout& later) {
  std::vector<size_t> places;
  for (size_t at = 0; at < logged.size(); ++at) {
    if (!std::ranges::contains(earlier.generated, logged[at].name) &&
        !std::ranges::contains(later.generated, logged[at].name)) {
      places.push_back(at);
    }
  }
  return places;
}

ColumnNumbers InOrder(Logged logged, std::span<const size_t> places, const LogLayout& layout) {
  ColumnNumbers numbers(logged.size());
  for (const auto& [place, column] : std::views::zip(places, layout.columns))
    numbers[place] = column.number;
  return numbers;
}

std::optional<ColumnNumbers> ByName(Logged logged, const LogLayout& earlier,
                                    const LogLayout& later) {
  std::map<std::string_view, std::set<int>> named;
  for (const LogLayout* layout : {&earlier, &later}) {
    for (const Column& column : layout->columns) named[column.name].insert(column.number);
  }
  ColumnNumbers numbers(logged.size());
  std::set<int> found;
  bool has_stranger = false;
  for (const size_t place : PlainPlaces(logged, earlier, later)) {
    const std::set<int>& bearers = named[logged[place].name];
    has_stranger |= bearers.empty();
    if (bearers.empty()) continue;
    if (bearers.size() > 1 || (!found.empty() && *found.rbegin() >= *bearers.begin()))
      return std::nullopt;
    found.insert(numbers[place] = *bearers.begin());
  }
  for (const Column& column : later.columns) {
    if (!found.contains(column.number) && (has_stranger || earlier.Find(column.number) != nullptr))
      return std::nullopt;
  }
  return numbers;
}

struct Counts {
  size_t kept = 0;
  size_t renamed = 0;
  size_t added = 0;
  bool has_unknown = false;  // Some came and went, or came to be logged.
};

Counts Count(const LogLayout& earlier, const LogLayout& later) {
  Counts counts;
  for (const Column& column : later.columns) {
    const Column* const old = earlier.Find(column.number);
    counts.kept += old != nullptr ? 1 : 0;
    counts.renamed += old != nullptr && old->name != column.name ? 1 : 0;
    counts.added += column.number > earlier.last_number ? 1 : 0;
  }
  counts.has_unknown = earlier.generated != later.generated ||
                       counts.kept + counts.added != later.columns.size() ||
                       std::cmp_not_equal(counts.added, later.last_number - earlier.last_number);
  return counts;
}

}  // namespace

const Column* LogLayout::Find(int number) const {
  const auto found = std::ranges::lower_bound(columns, number, {}, &Column::number);
  return found != columns.end() && found->number == number ? &*found : nullptr;
}

bool ReadsAlike(uint32_t type, uint32_t other) {
  const auto is_text = [](uint32_t oid) { return oid == kTextOid || oid == kVarcharOid; };
  return type == other || (is_text(type) && is_text(other));
}

std::optional<ColumnNumbers> NumberColumns(Logged logged, const LogLayout& layout) {
  const std::vector<size_t> places = PlainPlaces(logged, layout, layout);
  const auto same = [&](size_t place, const Column& column) {
    const RelationMessage::Column& seen = logged[place];
    return seen.name == column.name && seen.type == column.type && seen.modifier == column.modifier;
  };
  if (!std::ranges::equal(places, layout.columns, same)) return std::nullopt;
  return InOrder(logged, places, layout);
}

// New columns come last, and only a drop moves one. So the count tells unless there were both.
std::optional<ColumnNumbers> NumberColumns(Logged logged, const LogLayout& earlier,
                                           const LogLayout& later) {
  const auto [kept, renamed, added, has_unknown] = Count(earlier, later);
  const std::vector<size_t> places = PlainPlaces(logged, earlier, later);
  const size_t count = places.size();
  if (!has_unknown) {
    if (count < kept || count > earlier.columns.size() + added) return std::nullopt;
    if (kept == earlier.columns.size() || (added == 0 && count == kept))
      return InOrder(logged, places, later);
    if (added == 0 && count == earlier.columns.size()) return InOrder(logged, places, earlier);
  }
  return ByName(logged, earlier, later);
}

bool MayBeMisread(const LogLayout& earlier, const LogLayout& later) {
  const auto [kept, renamed, added, has_unknown] = Count(earlier, later);
  const size_t dropped = earlier.columns.size() - kept;
  return (added > 0 && (dropped > 0 || has_unknown)) ||
         (renamed > 0 && (dropped > 1 || has_unknown));
}

}  // namespace headwater::postgres
