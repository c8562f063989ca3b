#include "client/postgres/connection.h"
#include "source/postgres/catalog.h"
#include "source/postgres/postgres.h"
#include "source/postgres/table_rules.h"

namespace headwater::postgres {

std::vector<SurveyedTable> Survey(const std::string& url) {
  Connection connection({url}, {});
  PrepareForCatalog(connection);
  std::vector<SurveyedTable> tables;
  for (const TableName& name : ListCatalogTables(connection)) {
    const std::optional<CatalogTable> table = ReadCatalogTable(connection, name, "");
    if (!table) continue;
    tables.push_back({name});
    try {
      CheckStorage(*table);
      CheckKey(*table, ChooseKey(*table, {}));
    } catch (const Error& refusal) {
      tables.back().refusal = refusal;
    }
  }
  return tables;
}

}  // namespace headwater::postgres
