#include "sql/database.h"

#include <arrow/api.h>
#include <arrow/c/bridge.h>

#include <format>
#include <ranges>
#include <utility>
#include <vector>

#include "base/arrow_status.h"
#include "base/error.h"
#include "sql/duckdb_api.h"
#include "sql/scan_function.h"
#include "sql/spill_folder.h"
#include "sql/text_function.h"
#include "sql/types.h"

namespace headwater {

struct DatabaseSession {
  ScanFailure failure;
  std::optional<SpillFolder> spill;
  duck::Owned<duck::Database, duck::duckdb_close> database;
  duck::Owned<duck::Connection, duck::duckdb_disconnect> connection;
  int tables = 0;
};

struct PreparedQuery::State {
  std::shared_ptr<DatabaseSession> session;
  duck::Owned<duck::Prepared, duck::duckdb_destroy_prepare> prepared;
};

namespace {

// A statement that is running.
class Execution {
 public:
  explicit Execution(std::shared_ptr<DatabaseSession> session) : session_(std::move(session)) {}
  Execution(const Execution&) = delete;
  Execution& operator=(const Execution&) = delete;
  ~Execution() { duckdb_destroy_result(&result_); }

  duck::Result* result() { return &result_; }

  void ThrowIfFailed() {
    const char* message = duckdb_result_error(&result_);
    session_->failure.Rethrow();  // Even if the SQL has caught it with try().
    if (message == nullptr) return;
    switch (duckdb_result_error_type(&result_)) {
      case duck::ErrorType::kOutOfMemory: {
        // DuckDB's further lines advise settings that are locked here.
        const std::string text = message;
        throw Error(ErrorKind::kInput, text.substr(0, text.find('\n')),
                    "Raise memory_limit in the config, or ask for less at once.");
      }
      case duck::ErrorType::kIo:
        throw Error(ErrorKind::kTransient, message,
                    "A large query spills to cache_dir. See that it is writable and has space.");
      default:
        throw Error(ErrorKind::kInput, message);
    }
  }

  std::shared_ptr<arrow::Schema> ReadSchema() {
    options_ = decltype(options_)(duckdb_result_get_arrow_options(&result_));
    std::vector<duck::OwnedType> owned;
    std::vector<duck::LogicalType*> types;
    std::vector<const char*> names;
    for (uint64_t column = 0; column < duckdb_column_count(&result_); ++column) {
      types.push_back(owned.emplace_back(duckdb_column_logical_type(&result_, column)).get());
      names.push_back(duckdb_column_name(&result_, column));
    }
    ArrowSchema schema;
    const duck::Owned<duck::ErrorData, duck::duckdb_destroy_error_data> refusal(
        duckdb_to_arrow_schema(options_.get(), types.data(), names.data(), names.size(), &schema));
    if (refusal.get() != nullptr) {
      throw Error(ErrorKind::kConfig,
                  "a column of the result has a type that Arrow lacks, such as VARIANT",
                  "Cast it to text or JSON.");
    }
    return Ok(arrow::ImportSchema(&schema));
  }

  std::shared_ptr<arrow::RecordBatch> Next(const std::shared_ptr<arrow::Schema>& schema) {
    if (finished_) return nullptr;
    const duck::OwnedChunk chunk(duckdb_fetch_chunk(result_));
    if (chunk.get() == nullptr) {
      finished_ = true;
      ThrowIfFailed();
      return nullptr;
    }
    ArrowArray array;
    Converted(duckdb_data_chunk_to_arrow(options_.get(), chunk.get(), &array));
    return Ok(arrow::ImportRecordBatch(&array, schema));
  }

 private:
  std::shared_ptr<DatabaseSession> session_;
  duck::Result result_{};
  duck::Owned<duck::ArrowOptions, duck::duckdb_destroy_arrow_options> options_;
  bool finished_ = false;
};

// DuckDB writes a float that is not finite as a bare word.
std::string SelectJson(const std::string& call) {
  return std::format(
      R"(select regexp_replace({}, '"value":(-?Infinity|NaN)', '"value":"\1"', 'g'))", call);
}

}  // namespace

std::string StringLiteral(std::string_view text) {
  std::string literal = "'";
  for (const char c : text) literal.append(c == '\'' ? 2 : 1, c);
  return literal + "'";
}

// Macros declare no stability, and the local clocks declare the wrong one.
const std::set<std::string>& UnstableFunctions() {
  static const auto names = std::ranges::to<std::set>(Database().Texts(R"(
      select distinct lower(function_name) from duckdb_functions()
      where stability <> 'CONSISTENT' or starts_with(function_name, 'current_')
         or regexp_matches(macro_definition, 'current_|\(SELECT '))"));
  return names;
}

Schema PreparedQuery::Columns() const {
  duck::Prepared* const prepared = state_->prepared.get();
  Schema schema;
  for (uint64_t column = 0; column < duckdb_prepared_statement_column_count(prepared); ++column) {
    std::string name = duck::TakeText(duckdb_prepared_statement_column_name(prepared, column));
    std::optional<Type> type = FromDuckDb(
        duck::OwnedType(duckdb_prepared_statement_column_logical_type(prepared, column)));
    if (!type) {
      throw Error(ErrorKind::kConfig,
                  std::format("Iceberg has no type for the column \"{}\"", name),
                  "Cast it: an interval to seconds with epoch(), a map to a list with "
                  "map_entries(), anything else to text.");
    }
    schema.fields.push_back({std::move(name), *std::move(type)});
  }
  return schema;
}

QueryResult PreparedQuery::Run() const {
  auto execution = std::make_shared<Execution>(state_->session);
  const duck::State outcome =
      duckdb_execute_prepared_streaming(state_->prepared.get(), execution->result());
  execution->ThrowIfFailed();
  if (outcome != duck::State::kSuccess) {
    throw Error(ErrorKind::kInput, "DuckDB could not start the query");
  }
  const auto schema = execution->ReadSchema();
  return {schema, [state = state_, execution, schema] { return execution->Next(schema); }};
}

Database::Database(const DatabaseOptions& options) : session_(std::make_shared<DatabaseSession>()) {
  duck::Owned<duck::Config, duck::duckdb_destroy_config> config;
  Assert(duckdb_create_config(config.out()) == duck::State::kSuccess, "DuckDB makes a config");
  const auto set = [&](const char* name, const std::string& value) {
    Assert(duckdb_set_config(config.get(), name, value.c_str()) == duck::State::kSuccess,
           std::format("DuckDB takes the setting {}", name));
  };
  set("threads", std::to_string(options.threads));
  set("memory_limit", std::format("{}B", options.memory_limit));
  set("temp_directory",
      options.spill_dir.empty() ? "" : session_->spill.emplace(options.spill_dir).path());
  set("preserve_insertion_order", options.keeps_order ? "true" : "false");
  set("autoinstall_known_extensions", "false");
  set("autoload_known_extensions", "false");

  char* message = nullptr;
  if (duckdb_open_ext(nullptr, session_->database.out(), config.get(), &message) !=
      duck::State::kSuccess) {
    throw Error(ErrorKind::kTransient, "cannot start DuckDB: " + duck::TakeText(message));
  }
  Assert(
      duckdb_connect(session_->database.get(), session_->connection.out()) == duck::State::kSuccess,
      "DuckDB takes a connection");
  // These default to what the environment says.
  Execute("set TimeZone = 'UTC'; set Calendar = 'gregorian'");
  // Only a database that is already open spares its spill folder when access is turned off.
  Execute("set enable_external_access = false; set lock_configuration = true");
}

void Database::AddTable(const TableName& name, TableScan scan) {
  const std::string schema = "memory." + QuoteIdentifier(name.schema);
  // First, since it ends an unfinished query, whose rollback would take the function with it.
  Execute("create schema if not exists " + schema);
  const std::string function = std::format("headwater_scan_{}", session_->tables++);
  RegisterScanFunction(session_->connection.get(), function, std::move(scan), session_->failure);
  Execute(
      std::format("create view {}.{} as from {}()", schema, QuoteIdentifier(name.name), function));
}

void Database::AddFunction(TextFunction function) {
  RegisterTextFunction(session_->connection.get(), std::move(function), session_->failure);
}

std::string Database::SyntaxTree(std::string_view sql) {
  return Texts(SelectJson(std::format("json_serialize_sql({})", StringLiteral(sql)))).front();
}

std::string Database::Plan(std::string_view sql) {
  return Texts(
             SelectJson(std::format("json_serialize_plan({}, optimize := false, skip_null := true, "
                                    "skip_empty := true)",
                                    StringLiteral(sql))))
      .front();
}

std::vector<std::string> Database::Texts(const std::string& sql) {
  const QueryResult result = Prepare(sql).Run();
  std::vector<std::string> texts;
  while (const auto batch = result.next()) {
    for (const auto text : static_cast<const arrow::StringArray&>(*batch->column(0)))
      texts.emplace_back(text.value());
  }
  return texts;
}

PreparedQuery Database::Prepare(const std::string& sql) {
  auto state = std::make_shared<PreparedQuery::State>(session_);
  if (duckdb_prepare(session_->connection.get(), sql.c_str(), state->prepared.out()) !=
      duck::State::kSuccess) {
    const char* message = duckdb_prepare_error(state->prepared.get());
    std::string text = message != nullptr ? message : "DuckDB cannot read the SQL";
    // DuckDB points at a syntax error twice.
    if (const size_t caret = text.find("^\n\nLINE "); caret != std::string::npos)
      text.resize(caret + 1);
    throw Error(ErrorKind::kConfig, text);
  }
  return PreparedQuery(std::move(state));
}

void Database::Execute(const std::string& sql) {
  Execution execution(session_);
  duckdb_query(session_->connection.get(), sql.c_str(), execution.result());
  execution.ThrowIfFailed();
}

}  // namespace headwater
