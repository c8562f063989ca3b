// Values come as their text, since a JSON number would round a decimal.

#include <format>

#include "client/mysql/connection.h"
#include "client/postgres/connection.h"
#include "derive/lookup/session.h"
#include "sql/statement.h"

namespace headwater {
namespace {

class PostgresSession final : public LookupSession {
 public:
  PostgresSession(const LookupSpec& spec, const std::string& url, const std::stop_token& stop)
      : spec_(spec), connection_({url}, stop) {
    connection_.Execute("set search_path to default; set row_security = on");
  }

  // The server reads the keys as rows of the table, so they have the types of its index.
  void Fetch(Keys keys, const TakeRow& take) override {
    std::vector<std::string> cells;
    std::vector<std::string> key;
    for (const auto& [at, field] : std::views::enumerate(spec_.columns.fields)) {
      const std::string name = QuoteIdentifier(field.name);
      cells.push_back(field.type.is_nested() ? name : name + "::text");
      if (spec_.columns.IsKey(static_cast<int>(at))) key.push_back(name);
    }
    const std::string table =
        QuoteIdentifier(spec_.table.schema) + "." + QuoteIdentifier(spec_.table.name);
    const std::string among = std::format(
        "({0}) in (select {0} from json_populate_recordset(null::{1}, $1))", Joined(key), table);
    connection_.SendForRows(std::format("select to_json(r.*) from (select {} from {} where {}) r",
                                        Joined(cells), table, keys ? among : "true"),
                            keys ? std::vector<postgres::Parameter>{{KeyArray(*keys)}}
                                 : std::vector<postgres::Parameter>());
    while (const std::optional<postgres::Result> result = connection_.NextResult()) {
      for (int row = 0; row < result->rows(); ++row) take(result->Text(row, 0));
    }
  }

  std::string Probe() override {
    const postgres::Result result = connection_.Execute(spec_.probe);
    return result.rows() > 0 ? result.Text(0, 0) : "";
  }

 private:
  const LookupSpec& spec_;
  postgres::Connection connection_;
};

class MysqlSession final : public LookupSession {
 public:
  MysqlSession(const LookupSpec& spec, const std::string& url, const std::stop_token& stop)
      : spec_(spec), connection_(mysql::Login::Parse(url), stop) {}

  void Fetch(Keys keys, const TakeRow& take) override {
    std::vector<std::string> cells;
    for (const Field& field : spec_.columns.fields) {
      const std::string name = mysql::QuoteName(field.name);
      cells.push_back(mysql::QuoteLiteral(field.name));
      cells.push_back(field.type.is_nested() ? name : std::format("cast({} as char)", name));
    }
    connection_.ForEachRow(std::format("select json_object({}) from {} where {}", Joined(cells),
                                       mysql::QuoteName(spec_.table), keys ? Among(*keys) : "true"),
                           [&](const mysql::Row& row) { take(row.Text(0)); });
  }

  std::string Probe() override { return connection_.Value(spec_.probe); }

 private:
  std::string Among(std::span<const std::string> keys) const {
    std::vector<std::string> names;
    names.reserve(spec_.columns.key.size());
    for (const int column : spec_.columns.key)
      names.push_back(mysql::QuoteName(spec_.columns.fields[column].name));
    std::vector<std::string> rows;
    for (const std::string& key : keys) {
      std::vector<std::string> values = ValuesOfKey(spec_, key);
      // MySQL would compare a number in quotes as a double. DuckDB has spelt these from their
      // types.
      for (const auto& [value, column] : std::views::zip(values, spec_.columns.key)) {
        using enum TypeKind;
        const TypeKind kind = spec_.columns.fields[column].type.kind;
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
