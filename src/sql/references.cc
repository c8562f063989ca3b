#include "sql/references.h"

#include <nlohmann/json.hpp>

namespace headwater {

TableName Folded(const TableName& table) { return {FoldCase(table.schema), FoldCase(table.name)}; }

void References::Collect(const nlohmann::json& node) {
  if (node.is_object()) {
    const auto text = [&](const char* key) {
      const auto found = node.find(key);
      return found != node.end() && found->is_string() ? found->get<std::string>() : std::string();
    };
    if (text("type") == "BASE_TABLE") {
      const TableName table = Folded({text("schema_name"), text("table_name")});
      tables.insert({table.schema.empty() ? "main" : table.schema, table.name});
      catalog |= table.schema == "information_schema" || table.schema == "pg_catalog";
    }
    catalog |= text("type") == "SHOW_REF" && node.value("query", nlohmann::json()).is_null();
    catalog |= text("function_name").starts_with("duckdb_");
    if (node.contains("function_name")) functions.insert(FoldCase(text("function_name")));
  }
  if (node.is_structured()) {
    for (const nlohmann::json& child : node) Collect(child);
  }
}

}  // namespace headwater
