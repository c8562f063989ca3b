#include <format>

#include "client/mysql/connection.h"
#include "client/postgres/connection.h"
#include "derive/lookup/session.h"
#include "sql/statement.h"

namespace headwater {
namespace {

constexpr int kRowsPerResult = 64;

// For each of the key's columns, the text of an array of its values.
std::vector<postgres::Parameter> ArraysOf(std::span<const std::string> keys, size_t columns) {
  std::vector<postgres::Parameter> arrays(columns);
  for (std::string_view key : keys) {
    for (postgres::Parameter& array : arrays) {
      array.value += array.value.empty() ? "{\"" : ",\"";
      const std::string_view value = TakeTextCell(key).value();
      for (const char c : value) {
        if (c == '"' || c == '\\') array.value += '\\';
        array.value += c;
      }
      array.value += '"';
    }
  }
  for (postgres::Parameter& array : arrays) array.value += '}';
  return arrays;
}

class PostgresSession final : public LookupSession {
 public:
  PostgresSession(const LookupSpec& spec, const std::string& url, const std::stop_token& stop)
      : spec_(spec), connection_({url}, stop) {
    connection_.Execute("set search_path to default; set row_security = on");
  }

  void Fetch(Keys keys, const TakeRow& take) override {
    std::vector<std::string> cells;
    cells.reserve(spec_.columns.fields.size());
    for (const Field& field : spec_.columns.fields) {
      const std::string name = QuoteIdentifier(field.name);
      cells.push_back((field.type.is_nested() ? std::format("to_json({})", name) : name) +
                      "::text");
    }
    const std::string table =
        QuoteIdentifier(spec_.table.schema) + "." + QuoteIdentifier(spec_.table.name);
    connection_.SendForRows(
        std::format("select {} from {} where {}", Joined(cells), table,
                    keys ? Among(table) : "true"),
        keys ? ArraysOf(*keys, spec_.columns.key.size()) : std::vector<postgres::Parameter>(),
        kRowsPerResult);
    while (const std::optional<postgres::Result> result = connection_.NextResult()) {
      for (int at = 0; at < result->rows(); ++at) {
        std::string row;
        for (int column = 0; column < std::ssize(cells); ++column)
          AppendTextCell(result->IsNull(at, column) ? TextCell() : result->View(at, column), row);
        take(std::move(row));
      }
    }
  }

  std::string Probe() override {
    const postgres::Result result = connection_.Execute(spec_.probe);
    return result.rows() > 0 ? result.Text(0, 0) : "";
  }

 private:
  // The server gives each array the type of its column, so that the index serves. With one column
  // it passes through that once, in order.
  std::string Among(const std::string& table) const {
    std::vector<std::string> names;
    std::vector<std::string> arrays;
    for (const int column : spec_.columns.key) {
      names.push_back(QuoteIdentifier(spec_.columns.fields[column].name));
      arrays.push_back(
          std::format("coalesce(${}, array[(null::{}).{}])", names.size(), table, names.back()));
    }
    return names.size() == 1
               ? names.front() + " = any($1)"
               : std::format("({}) in (select * from unnest({}))", Joined(names), Joined(arrays));
  }

  const LookupSpec& spec_;
  postgres::Connection connection_;
};

class MysqlSession final : public LookupSession {
 public:
  MysqlSession(const LookupSpec& spec, const std::string& url, const std::stop_token& stop)
      : spec_(spec), connection_(mysql::Login::Parse(url), stop) {}

  void Fetch(Keys keys, const TakeRow& take) override {
    std::vector<std::string> cells;
    cells.reserve(spec_.columns.fields.size());
    for (const Field& field : spec_.columns.fields)
      cells.push_back(std::format("cast({} as char)", mysql::QuoteName(field.name)));
    connection_.ForEachRow(std::format("select {} from {} where {}", Joined(cells),
                                       mysql::QuoteName(spec_.table), keys ? Among(*keys) : "true"),
                           [&](const mysql::Row& found) {
                             std::string row;
                             for (size_t column = 0; column < found.size(); ++column)
                               AppendTextCell(
                                   found.IsNull(column) ? TextCell() : found.View(column), row);
                             take(std::move(row));
                           });
  }

  std::string Probe() override { return connection_.Value(spec_.probe); }

 private:
  std::string Among(std::span<const std::string> keys) const {
    std::vector<std::string> names;
    names.reserve(spec_.columns.key.size());
    for (const int column : spec_.columns.key)
      names.push_back(mysql::QuoteName(spec_.columns.fields[column].name));
    std::vector<std::string> rows;
    for (std::string_view key : keys) {
      std::vector<std::string> values;
      // MySQL would compare a number in quotes as a double. DuckDB has spelt these from their
      // types.
      for (const int column : spec_.columns.key) {
        using enum TypeKind;
        const TypeKind kind = spec_.columns.fields[column].type.kind;
        std::string& value = values.emplace_back(TakeTextCell(key).value());
        if (kind != kInt && kind != kLong && kind != kDecimal) value = mysql::QuoteLiteral(value);
      }
      rows.push_back(std::format("({})", Joined(values)));
    }
    return std::format("({}) in ({})", Joined(names), Joined(rows));
  }

  const LookupSpec& spec_;
  mysql::Connection connection_;
};

}  // namespace

std::unique_ptr<LookupSession> OpenPostgresLookup(const LookupSpec& spec, const std::string& url,
                                                  const std::stop_token& stop) {
  return std::make_unique<PostgresSession>(spec, url, stop);
}

std::unique_ptr<LookupSession> OpenMysqlLookup(const LookupSpec& spec, const std::string& url,
                                               const std::stop_token& stop) {
  return std::make_unique<MysqlSession>(spec, url, stop);
}

}  // namespace headwater
