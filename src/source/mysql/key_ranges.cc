#include "source/mysql/key_ranges.h"

#include <xxhash.h>

#include <algorithm>
#include <format>
#include <ranges>

#include "base/error.h"
#include "client/mysql/decimal.h"

namespace headwater::mysql {
namespace {

constexpr int64_t kMostRanges = 16;
constexpr int64_t kLeastRowsInRange = 1000;
constexpr int64_t kLeastBytesPerColumn = 12;

std::string NameOf(const SourceTable& table, int column) {
  return QuoteName(table.columns[column].name);
}

std::string FromSql(const SourceTable& table) {
  return std::format("from {} force index ({})", QuoteName(table.shape.table.name),
                     QuoteName(table.shape.key_index));
}

std::string ListSql(const SourceTable& table, std::ranges::range auto columns) {
  std::string list;
  for (const int column : columns)
    list +=
        (list.empty() ? "" : ", ") + SelectSql(table.columns[column].type, NameOf(table, column));
  return list;
}

std::string SelectAllSql(const SourceTable& table) {
  return std::format("select {} {}",
                     ListSql(table, std::views::iota(size_t{0}, table.columns.size())),
                     FromSql(table));
}

std::string OrderSql(const SourceTable& table, bool reversed) {
  std::string order;
  for (const auto& [column, descends] : table.order)
    order += (order.empty() ? "order by " : ", ") + NameOf(table, column) +
             (descends != reversed ? " desc" : "");
  return order;
}

// The optimiser finds ranges in this form, and not in a comparison of rows.
std::string BoundSql(const SourceTable& table, const KeyValues& values, bool is_lower) {
  if (values.size() > table.order.size())
    throw Error(ErrorKind::kInput, "a stored key has too many columns");
  std::string sql;
  for (size_t at = values.size(); at-- > 0;) {
    const auto& [column, descends] = table.order[at];
    const std::string name = NameOf(table, column);
    const std::string value = LiteralSql(table.columns[column].type, values[at]);
    const char* const beyond = descends != is_lower ? ">" : "<";
    sql = sql.empty() ? std::format("{} {}{} {}", name, beyond, is_lower ? "" : "=", value)
                      : std::format("({0} {1} {2} or {0} = {2} and {3})", name, beyond, value, sql);
  }
  return sql.empty() ? "true" : sql;
}

KeyValues ReadOuterKey(Connection& connection, const SourceTable& table, bool last) {
  KeyValues key;
  connection.ForEachRow(
      std::format(
          "select {} {} {} limit 1",
          ListSql(table, table.order | std::views::transform(&SourceTable::OrderPart::column)),
          FromSql(table), OrderSql(table, last)),
      [&](const Row& row) {
        for (size_t at = 0; at < row.size(); ++at) key.push_back(row.Text(at));
      });
  return key;
}

// Strings are parted where the first and the last differ: by bytes, or by the digits of a UUID.
std::vector<std::string> PartStrings(const ColumnType& type, std::string_view first,
                                     std::string_view last, int64_t count) {
  const auto [low, high] = std::ranges::mismatch(first, last);
  const std::string stem(first.begin(), low);
  if (low == first.end() || high == last.end()) return {};
  std::string letters;
  for (int letter = static_cast<uint8_t>(*low) + 1; letter <= static_cast<uint8_t>(*high);
       ++letter) {
    if (type.family() == Family::kBinary ||
        std::string_view("0123456789abcdef").contains(static_cast<char>(letter)))
      letters += static_cast<char>(letter);
  }
  std::vector<std::string> cuts;
  count = std::min(count, std::ssize(letters));
  for (int64_t at = 1; at < count; ++at)
    cuts.push_back(stem + letters[at * std::ssize(letters) / count]);
  return cuts;
}

// Values of the key's first column. Ranges between them leave out no key, whatever their order.
std::vector<std::string> Part(const ColumnType& type, const std::string& first,
                              const std::string& last, int64_t count) {
  if (type.family() == Family::kBinary ||
      (type.family() == Family::kText &&
       (type.charset.starts_with("utf8") || type.charset == "latin1" || type.charset == "ascii") &&
       std::ranges::none_of(first, [](char c) { return (c & 0x80) != 0; }))) {
    return PartStrings(type, first, last, count);
  }
  std::vector<std::string> cuts;
  if (type.family() != Family::kInteger) return cuts;
  const __int128 low = ParseDecimal(first, 0);
  const __int128 width = ParseDecimal(last, 0) - low;
  for (int64_t at = 1; at < count && width >= count; ++at)
    cuts.push_back(std::format("{}", low + width * at / count));
  return cuts;
}

std::string OrderDigest(const SourceTable& table) {
  std::string recipe;
  for (const auto& [at, descends] : table.order) {
    const SourceColumn& column = table.columns[at];
    recipe += std::format("{} {} {}", column.id, descends, column.type.collation);
    for (const std::string& label : column.type.labels) recipe += QuoteLiteral(label);
  }
  return std::format("{:x}/", XXH3_64bits(recipe.data(), recipe.size()));
}

}  // namespace

// A row that comes after the last key is in the log.
std::vector<CopyRange> PlanRanges(Connection& connection, const SourceTable& table) {
  const KeyValues first = ReadOuterKey(connection, table, /*last=*/false);
  const KeyValues last = ReadOuterKey(connection, table, /*last=*/true);
  if (last.empty()) return {};
  int64_t rows = 1;
  int64_t row_bytes = kLeastBytesPerColumn * std::ssize(table.columns);
  connection.ForEachRow("select table_rows, avg_row_length from information_schema.tables where " +
                            IsTableSql(table.shape.table.name),
                        [&](const Row& row) {
                          rows = std::max(rows, row.Int(0));
                          row_bytes = std::max(row_bytes, row.Int(1));
                        });
  std::vector<KeyValues> bounds(1);
  if (!first.empty() && !table.order.front().descends) {
    for (std::string& cut : Part(table.columns[table.order.front().column].type, first.front(),
                                 last.front(), std::min(rows / kLeastRowsInRange, kMostRanges))) {
      bounds.push_back({std::move(cut)});
    }
  }
  bounds.push_back(last);
  std::vector<CopyRange> ranges;
  for (size_t at = 1; at < bounds.size(); ++at) {
    ranges.push_back({.part = OrderDigest(table) + std::to_string(at),
                      .end = rows / (std::ssize(bounds) - 1) + 1,
                      .bytes_per_unit = row_bytes,
                      .keys = KeyBounds{bounds[at - 1], bounds[at]}.ToString()});
  }
  return ranges;
}

bool StillFits(const CopyRange& range, const SourceTable& table) {
  return range.part.starts_with(OrderDigest(table));
}

std::string SelectRangeSql(const SourceTable& table, const KeyBounds& bounds, int64_t limit) {
  return std::format("{} where {} and {} {} limit {}", SelectAllSql(table),
                     BoundSql(table, bounds.after, /*is_lower=*/true),
                     BoundSql(table, bounds.until, /*is_lower=*/false),
                     OrderSql(table, /*reversed=*/false), limit);
}

std::string SelectKeysSql(const SourceTable& table, std::span<const KeyValues> keys) {
  std::string sql = SelectAllSql(table) + " where false";
  for (const KeyValues& key : keys) {
    const char* joint = " or ";
    for (const auto& [column, value] : std::views::zip(table.schema.key, key))
      sql += std::format("{}{} = {}", std::exchange(joint, " and "), NameOf(table, column),
                         LiteralSql(table.columns[column].type, value));
  }
  return sql;
}

}  // namespace headwater::mysql
