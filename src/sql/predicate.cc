#include "sql/predicate.h"

#include <arrow/api.h>

#include <algorithm>
#include <format>
#include <iterator>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"

namespace headwater {
namespace {

using Json = nlohmann::json;
using Names = std::set<std::string>;

[[noreturn]] void Refuse(const std::string& problem) {
  throw Error(ErrorKind::kConfig, "where: " + problem,
              "Write one condition on the row's own columns in DuckDB's SQL, such as "
              "`status <> 'draft' and total > 0`.");
}

// The line break ends a trailing comment.
std::string Parenthesized(const std::string& condition) { return "(" + condition + "\n)"; }

// Walks a syntax tree, refuses what looks beyond the row, and gathers the columns.
class ConditionWalker {
 public:
  explicit ConditionWalker(const Names& unstable) : unstable_(unstable) {}

  std::vector<ColumnMention> Mentions(const Json& node) const {
    if (!node.is_structured()) return {};
    const std::string kind = node.is_object() ? node.value("class", "") : "";
    if (kind == "SUBQUERY")
      Refuse("a subquery is not allowed. For `x = any(list)`, write `x in list`");
    if (kind == "STAR" || kind == "POSITIONAL_REFERENCE") Refuse("each column must be named");
    if (kind == "PARAMETER") Refuse("a parameter is not allowed");
    if (kind == "COLUMN_REF") return {{.name = node.at("column_names").at(0)}};
    if (kind == "LAMBDA") return MentionsInArrow(node);

    std::vector<ColumnMention> mentions;
    if (kind == "FUNCTION") mentions = MentionsInCallee(node);
    for (const Json& child : node) {
      std::ranges::move(Mentions(child), std::back_inserter(mentions));
    }
    if (kind == "CAST" && node.at("child").at("class") == "COLUMN_REF") mentions[0].is_cast = true;
    return mentions;
  }

 private:
  // `name.lower()` is parsed as a function of the schema "name".
  std::vector<ColumnMention> MentionsInCallee(const Json& call) const {
    std::string qualifier = call.value("catalog", "");
    if (qualifier.empty()) qualifier = call.value("schema", "");
    std::vector<ColumnMention> mentions;
    if (!Names{"", "main", "system", "pg_catalog"}.contains(FoldCase(qualifier))) {
      mentions.push_back({.name = qualifier});
    }
    const std::string name = FoldCase(call.at("function_name").get<std::string>());
    const size_t arguments = mentions.size() + call.at("children").size();
    if (unstable_.contains(name) || (name == "age" && arguments == 1)) RefuseUnstable(name + "()");
    return mentions;
  }

  // `a -> b` is a lambda if `a` is a tuple or occurs in `b`. Otherwise it is JSON's operator.
  std::vector<ColumnMention> MentionsInArrow(const Json& arrow) const {
    const Json& left = arrow.at("lhs");
    std::vector<ColumnMention> parameters = Mentions(left);
    std::vector<ColumnMention> mentions = Mentions(arrow.at("expr"));
    const auto is_parameter = [&](const ColumnMention& mention) {
      return std::ranges::any_of(parameters, [&](const ColumnMention& parameter) {
        return FoldCase(parameter.name) == FoldCase(mention.name);
      });
    };
    if (left.value("function_name", "") == "row" ||
        (left.at("class") == "COLUMN_REF" && std::ranges::any_of(mentions, is_parameter))) {
      std::erase_if(mentions, is_parameter);
    } else {
      std::ranges::move(parameters, std::back_inserter(mentions));
    }
    return mentions;
  }

  const Names& unstable_;
};

Json ParseSelectItem(Database& database, const std::string& item) {
  const Json tree = Json::parse(database.SyntaxTree("select " + item));
  if (tree.at("error") == true && tree.value("error_type", "") == "parser") {
    Refuse("it is not a single expression: " + tree.value("error_message", ""));
  }
  const Json::json_pointer items("/statements/0/node/select_list");
  if (!tree.contains(items) || tree.at("statements").size() != 1 || tree.at(items).size() != 1) {
    Refuse("it is not a single expression");
  }
  return tree.at(items).at(0);
}

PreparedQuery PrepareCondition(const std::string& condition, Schema columns,
                               const std::shared_ptr<std::shared_ptr<arrow::RecordBatch>>& input) {
  // A table needs a column, even if the condition reads none.
  if (columns.fields.empty()) columns.fields.push_back({"unread", {.kind = TypeKind::kBoolean}});
  const auto open = [input](size_t, std::span<const int> wanted) -> TableScan::NextBatch {
    return [input, wanted = std::vector(wanted.begin(), wanted.end())] {
      auto rows = std::exchange(*input, nullptr);
      if (rows && rows->num_columns() == 0) {
        rows = Ok(rows->AddColumn(0, "unread",
                                  Ok(arrow::MakeArrayOfNull(arrow::boolean(), rows->num_rows()))));
      }
      return rows ? Ok(rows->SelectColumns(wanted)) : nullptr;
    };
  };
  Database database;
  database.AddTable({"main", "source"}, {.schema = std::move(columns), .open = open});

  // As a WHERE clause, it cannot hold an aggregate, a window or an unnest.
  const auto type =
      database.Prepare(std::format("select {0} from source where {0}", Parenthesized(condition)))
          .Run()
          .schema->field(0)
          ->type();
  if (type->id() != arrow::Type::BOOL) {
    throw Error(ErrorKind::kConfig, "its result is not a boolean");
  }
  // Under CASE, the right side of an AND sees only the rows that passed the left.
  return database.Prepare(std::format("select case when {} then true else false end from source",
                                      Parenthesized(condition)));
}

}  // namespace

std::vector<ColumnMention> ParseCondition(const std::string& condition) {
  Database database;
  // Bare, it cannot close a parenthesis that it did not open. Within parentheses, it cannot go on
  // to another clause or statement.
  ParseSelectItem(database, condition);
  const Json tree = ParseSelectItem(database, Parenthesized(condition));
  return ConditionWalker(UnstableFunctions()).Mentions(tree);
}

bool IsClockKeyword(const std::string& name) {
  return Names{"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}
      .contains(FoldCase(name));
}

void RefuseUnstable(const std::string& name) {
  throw Error(ErrorKind::kConfig,
              std::format("where: {} can give another answer for the same row", name),
              "The copy and the stream must agree. Use a constant, such as '2026-01-01'.");
}

Predicate::Predicate(const std::string& condition, Schema columns) try
    : input_(std::make_shared<std::shared_ptr<arrow::RecordBatch>>()),
      query_(PrepareCondition(condition, std::move(columns), input_)) {
} catch (const Error& error) {
  if (error.kind() != ErrorKind::kConfig && error.kind() != ErrorKind::kInput) throw;
  // DuckDB goes on to show our query, which the user did not write.
  const std::string message = error.what();
  Refuse(message.substr(0, message.find("\n\n")));
}

std::vector<bool> Predicate::Evaluate(const std::shared_ptr<arrow::RecordBatch>& rows) {
  std::vector<bool> verdicts;
  if (rows->num_rows() == 0) return verdicts;
  verdicts.reserve(rows->num_rows());
  *input_ = rows;
  try {
    const QueryResult result = query_.Run();
    while (const auto batch = result.next()) {
      for (const auto verdict : static_cast<const arrow::BooleanArray&>(*batch->column(0))) {
        verdicts.push_back(verdict == true);
      }
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInput) throw;
    // DuckDB's message begins with the kind of error. The rest may quote a cell.
    const std::string_view message = error.what();
    const size_t end = message.find(" Error: ");
    throw Error(ErrorKind::kInput,
                std::format("where: the condition fails on a row ({} Error)",
                            end == std::string_view::npos ? "SQL" : message.substr(0, end)),
                "Make it hold for any value, such as with try_cast or try(...).");
  }
  Assert(std::ssize(verdicts) == rows->num_rows(), "a condition judges each row once");
  return verdicts;
}

}  // namespace headwater
