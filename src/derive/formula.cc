#include "derive/formula.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <format>
#include <map>
#include <ranges>
#include <utility>

#include "model/table_name.h"
#include "sql/statement.h"

namespace headwater {
namespace {

using nlohmann::json;
using Names = std::set<std::string>;

constexpr std::string_view kWidened = "cast(cast(";
constexpr std::string_view kToLong = " as INTEGER) as BIGINT)";
constexpr size_t kMaxPieces = 1000;

const Names kWhole = {"TINYINT", "SMALLINT", "INTEGER", "BIGINT"};
const Names kHashed = {"BOOLEAN", "TINYINT",  "SMALLINT",  "INTEGER",   "BIGINT",
                       "HUGEINT", "UTINYINT", "USMALLINT", "UINTEGER",  "UBIGINT",
                       "DECIMAL", "DATE",     "TIME",      "TIMESTAMP", "TIMESTAMP WITH TIME ZONE",
                       "VARCHAR", "BLOB",     "UUID"};
const Names kRoundings = {"date_trunc", "datetrunc", "time_bucket"};

const std::map<std::string, std::string> kPatterns = {
    {"COMPARE_EQUAL", "({} = {})"},
    {"COMPARE_NOTEQUAL", "({} <> {})"},
    {"COMPARE_LESSTHAN", "({} < {})"},
    {"COMPARE_GREATERTHAN", "({} > {})"},
    {"COMPARE_LESSTHANOREQUALTO", "({} <= {})"},
    {"COMPARE_GREATERTHANOREQUALTO", "({} >= {})"},
    {"OPERATOR_NOT", "(not {})"},
    {"OPERATOR_IS_NULL", "({} is null)"},
    {"OPERATOR_IS_NOT_NULL", "({} is not null)"},
    {"OPERATOR_TRY", "try({})"}};

json TypeOf(const json& expression) {
  return expression.contains("value") ? expression.at("value").at("type")
                                      : expression.value("return_type", json{{"id", "BOOLEAN"}});
}

json DetailOf(const json& type) { return type.value("type_info", json::object()); }

// Empty for one that we do not spell.
std::string Spelling(const json& type) {
  const std::string id = type.at("id");
  const json detail = DetailOf(type);
  if (detail.value("alias", "") == "JSON") return "JSON";
  if (detail.contains("alias")) return "";
  if (id == "DECIMAL")
    return std::format("DECIMAL({}, {})", detail.value("width", 0), detail.value("scale", 0));
  return kHashed.contains(id) || Names{"FLOAT", "DOUBLE", "INTERVAL"}.contains(id) ? id : "";
}

// Likewise.
std::string SpellConstant(const json& constant) {
  const json& type = constant.at("type");
  const std::string id = type.at("id");
  if (constant.at("is_null") == true) return id == "NULL" ? "null" : "";
  const json value = constant.value("value", json(""));
  if (id == "VARCHAR") return StringLiteral(value.get<std::string>());
  if (id == "DECIMAL" && value.is_number_integer())
    return std::format("cast('{}e-{}' as {})", value.dump(), DetailOf(type).value("scale", 0),
                       Spelling(type));
  return kWhole.contains(id) || id == "BOOLEAN" ? std::format("cast({} as {})", value.dump(), id)
                                                : "";
}

std::string Holes(size_t count, std::string_view separator) {
  return Joined(std::vector<std::string>(count, "{}"), separator);
}

std::vector<Formula> ReadAll(const json& expressions) {
  return expressions | std::views::transform(Formula::Read) | std::ranges::to<std::vector>();
}

// A lambda numbers its own parameters, and the columns that it uses are among its call's operands.
void CollectMentions(const json& node, std::set<int>& mentions) {
  if (node.is_object() && node.contains("expression_class")) {
    if (node.at("expression_class") == "BOUND_REF") mentions.insert(node.at("index").get<int>());
    if (node.value("name", "").starts_with(TextFunction::kPrefix))
      mentions.insert(Formula::kOutside);
  }
  if (!node.is_structured()) return;
  for (const auto& [name, child] : node.items()) {
    if (name != "function_data") CollectMentions(child, mentions);
  }
}

}  // namespace

bool IsHashedAsCompared(const json& expression) {
  const json type = TypeOf(expression);
  return kHashed.contains(type.at("id").get<std::string>()) &&
         !DetailOf(type).contains("collation");
}

bool IsUnstable(const std::string& function) {
  return function.starts_with(TextFunction::kPrefix) || UnstableFunctions().contains(function);
}

const json& ListAt(const json& node, const char* name) {
  static const json none = json::array();
  return node.contains(name) ? node.at(name) : none;
}

Formula Formula::Column(int column) {
  Formula formula;
  formula.shape_ = Shape::kColumn;
  formula.pieces_ = {{.column = column}};
  return formula;
}

Formula Formula::Unknown(std::set<int> mentions) {
  Formula formula;
  formula.mentions_ = std::move(mentions);
  return formula;
}

// It has no bearing on the shape of what it is part of.
Formula Formula::Literal(std::string text) {
  Formula formula;
  if (text.empty()) return formula;
  formula.shape_ = Shape::kCast;
  formula.pieces_ = {{std::move(text)}};
  return formula;
}

Formula Formula::Compose(Shape shape, std::string_view pattern,
                         const std::vector<Formula>& operands) {
  Formula formula;
  formula.shape_ = shape;
  for (const Formula& operand : operands) {
    const size_t hole = pattern.find("{}");
    if (!operand.is_known() || hole == std::string_view::npos) return {};
    formula.shape_ = std::max(formula.shape_, operand.shape_);
    formula.pieces_.push_back({std::string(pattern.substr(0, hole))});
    formula.pieces_.insert(formula.pieces_.end(), operand.pieces_.begin(), operand.pieces_.end());
    pattern.remove_prefix(hole + 2);
  }
  formula.pieces_.push_back({std::string(pattern)});
  return formula;
}

Formula Formula::ReadCall(const json& call) {
  const std::string name = call.at("name");
  const json& operands = ListAt(call, "children");
  // Binding has taken some of its arguments away, or their names matter.
  if (call.contains("original_arguments") || IsUnstable(name) ||
      call.value("function_data", json::object()).contains("lambda_expr") ||
      (call.at("return_type").at("id") == "STRUCT" && !name.starts_with("struct_extract")))
    return {};
  return Compose(
      kRoundings.contains(name) ? Shape::kRounding : Shape::kComputed,
      std::format("system.main.{}({})", QuoteIdentifier(name), Holes(operands.size(), ", ")),
      ReadAll(operands));
}

Formula Formula::ReadOperator(const json& expression) {
  const std::string type = expression.at("type");
  std::vector<Formula> operands = ReadAll(ListAt(expression, "children"));
  for (const char* side : {"left", "right"}) {
    if (expression.contains(side)) operands.push_back(Read(expression.at(side)));
  }
  std::string pattern;
  if (kPatterns.contains(type)) {
    pattern = kPatterns.at(type);
  } else if (type == "CONJUNCTION_AND" || type == "CONJUNCTION_OR") {
    pattern = "(" + Holes(operands.size(), type.ends_with("AND") ? " and " : " or ") + ")";
  } else if (type == "COMPARE_IN") {
    pattern = "({} in (" + Holes(operands.size() - 1, ", ") + "))";
  } else if (type == "OPERATOR_COALESCE") {
    pattern = "coalesce(" + Holes(operands.size(), ", ") + ")";
  } else if (type == "CASE_EXPR") {
    for (const json& check : expression.at("case_checks")) {
      pattern += " when {} then {}";
      operands.push_back(Read(check.at("when_expr")));
      operands.push_back(Read(check.at("then_expr")));
    }
    pattern = "case" + pattern + " else {} end";
    operands.push_back(Read(expression.at("else_expr")));
  }
  return pattern.empty() ? Formula() : Compose(Shape::kComputed, pattern, operands);
}

Formula Formula::Read(const json& expression) {
  Formula formula = Spell(expression);
  if (!formula.is_known()) CollectMentions(expression, formula.mentions_);
  return formula;
}

Formula Formula::Spell(const json& expression) {
  const std::string kind = expression.at("expression_class");
  const json type = TypeOf(expression);
  if (DetailOf(type).contains("collation")) return {};
  if (kind == "BOUND_REF") return Column(expression.at("index"));
  if (kind == "BOUND_CONSTANT") return Literal(SpellConstant(expression.at("value")));
  if (kind == "BOUND_FUNCTION") return ReadCall(expression);
  if (kind != "BOUND_CAST") return ReadOperator(expression);

  const json& operand = expression.at("child");
  if (Spelling(type).empty()) return {};
  const bool tries = expression.at("try_cast");
  const bool widens = !tries && TypeOf(operand).at("id") == "INTEGER" && type.at("id") == "BIGINT";
  return Compose(Shape::kCast,
                 widens ? std::format("{}{{}}{}", kWidened, kToLong)
                        : std::format("{}cast({{}} as {})", tries ? "try_" : "", Spelling(type)),
                 {Read(operand)});
}

Formula Formula::ReadKey(const json& expression) {
  return IsHashedAsCompared(expression) ? Read(expression) : Formula();
}

Formula Formula::Over(std::span<const Formula> columns) const {
  const auto unknown = [&] {
    std::set<int> inner;
    for (const int column : mentions())
      inner.merge(column >= 0 && column < std::ssize(columns) ? columns[column].mentions()
                                                              : std::set{kOutside});
    return Unknown(std::move(inner));
  };
  if (!is_known()) return unknown();
  Formula formula;
  formula.shape_ = shape_;
  for (const Piece& piece : pieces_) {
    if (piece.column < 0) {
      formula.pieces_.push_back(piece);
      continue;
    }
    if (std::cmp_greater_equal(piece.column, columns.size())) return unknown();
    const Formula& inner = columns[piece.column];
    if (!inner.is_known() || formula.pieces_.size() + inner.pieces_.size() > kMaxPieces)
      return unknown();
    formula.shape_ = std::max(formula.shape_, inner.shape_);
    formula.pieces_.insert(formula.pieces_.end(), inner.pieces_.begin(), inner.pieces_.end());
  }
  return formula;
}

Formula Formula::Shifted(int by) const {
  Formula formula = *this;
  for (Piece& piece : formula.pieces_) piece.column += piece.column < 0 ? 0 : by;
  formula.mentions_.clear();
  for (const int column : mentions_) formula.mentions_.insert(column < 0 ? column : column + by);
  return formula;
}

Formula Formula::AsKey() const {
  if (pieces_.size() < 3 || pieces_.front().text != kWidened) return *this;
  if (pieces_.size() == 3 && pieces_[1].column >= 0) return Column(pieces_[1].column);
  Formula inner = *this;
  inner.pieces_ = {pieces_.begin() + 1, pieces_.end() - 1};
  return inner;
}

std::set<int> Formula::columns() const {
  std::set<int> columns;
  for (const Piece& piece : pieces_) {
    if (piece.column >= 0) columns.insert(piece.column);
  }
  return columns;
}

std::set<int> Formula::mentions() const { return is_known() ? columns() : mentions_; }

std::optional<int> Formula::column() const {
  return shape_ == Shape::kColumn ? std::optional(pieces_.front().column) : std::nullopt;
}

std::string Formula::Sql(std::span<const std::string> names) const {
  std::string sql;
  for (const Piece& piece : pieces_) sql += piece.column < 0 ? piece.text : names[piece.column];
  return sql;
}

}  // namespace headwater
