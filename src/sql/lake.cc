#include "sql/lake.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <format>
#include <regex>
#include <system_error>
#include <thread>
#include <utility>

#include "sql/references.h"

namespace headwater {
namespace {

// DuckDB counts neither our code, our scans nor the result on its way out.
DatabaseOptions OptionsFor(const Lake& lake) {
  constexpr int64_t kBytesPerThread = 256 * kMiB;
  constexpr int64_t kFixedBytes = 128 * kMiB;
  constexpr int64_t kLeastWorkable = 48 * kMiB;
  const int64_t cores = std::thread::hardware_concurrency();
  return {.threads = static_cast<int>(
              std::max<int64_t>(1, std::min(cores, lake.memory_limit / kBytesPerThread))),
          .memory_limit = std::max((lake.memory_limit - kFixedBytes) / 2, kLeastWorkable),
          .spill_dir = lake.cache_dir};
}

// DuckDB gives no syntax tree for EXPLAIN, so the statement after it is judged instead.
std::string WithoutExplain(const std::string& sql) {
  static const std::regex explain(R"(\s{0,99}explain(\s{1,99}analy[sz]e)?\s)", std::regex::icase);
  std::smatch match;
  return std::regex_search(sql, match, explain, std::regex_constants::match_continuous)
             ? match.suffix().str()
             : sql;
}

nlohmann::json ReadingStatement(Database& database, const std::string& sql) {
  nlohmann::json tree = nlohmann::json::parse(database.SyntaxTree(WithoutExplain(sql)), nullptr,
                                              /*allow_exceptions=*/false);
  if (tree.is_discarded()) throw Error(ErrorKind::kConfig, "DuckDB cannot read the SQL");
  if (tree.value("error", false)) {
    if (tree.value("error_type", "") == "parser") {
      database.Prepare(sql);  // Fails too, with a message that points at the place.
    }
    throw Error(ErrorKind::kConfig, "a query can only read",
                "Use SELECT, DESCRIBE, SUMMARIZE, SHOW or EXPLAIN, and list the values of a PIVOT "
                "with IN.\nTo save a result, add --format and redirect the output.");
  }
  if (const size_t count = tree.at("statements").size(); count != 1) {
    throw Error(ErrorKind::kConfig, std::format("the SQL has {} statements", count),
                "Give exactly one.");
  }
  return tree;
}

std::string ListTables(const std::vector<TableName>& tables) {
  constexpr size_t kShown = 8;
  if (tables.empty()) return "The config has no tables.";
  std::string list;
  for (size_t at = 0; at < std::min(tables.size(), kShown); ++at) {
    list += (at == 0 ? "" : ", ") + tables[at].ToString();
  }
  if (tables.size() > kShown) list += std::format(" and {} more", tables.size() - kShown);
  return std::format("The config has {}.", list);
}

}  // namespace

QueryResult QueryLake(const Lake& lake, const std::string& sql) {
  Database database(OptionsFor(lake));
  References references;
  references.Collect(ReadingStatement(database, sql));
  for (const TableName& table : lake.tables) {
    const bool named = references.tables.contains(Folded(table));
    if (!named && !references.catalog) continue;
    if (auto scan = lake.open(table)) {
      database.AddTable(table, *std::move(scan));
    } else if (named) {
      throw TableNotCreated(table);
    }
  }
  try {
    return database.Prepare(sql).Run();
  } catch (const Error& error) {
    // DuckDB's own suggestions cannot include the tables that were not opened.
    const std::string message = error.what();
    if (!message.starts_with("Catalog Error: Table with name")) throw;
    const size_t end = std::min(message.find('\n'), message.find(" because schema"));
    throw Error(error.kind(), message.substr(0, end), ListTables(lake.tables));
  }
}

Error TableNotCreated(const TableName& table) {
  return {
      ErrorKind::kInput,
      std::format("{} is in the config but has not been created yet", table.ToString()),
      "Copy it with: headwater run --once\nA table that has no source is made by: headwater write"};
}

}  // namespace headwater
