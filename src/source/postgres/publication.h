#pragma once

#include <optional>
#include <string>

#include "client/postgres/connection.h"
#include "source/postgres/catalog.h"
#include "source/postgres/postgres.h"

namespace headwater::postgres {

// Older servers may never stream a table's changes if it is published in the middle of a
// transaction that writes to it. This gives the release that mends that, if the server predates it.
std::optional<std::string> MissingPublicationFix(const Connection& connection);

bool PublicationExists(Connection& connection, const std::string& publication);

// Throws a config error unless the publication exists, or is ours and we may create it.
void CheckMayHavePublication(Connection& connection, const SourceOptions& options);

// Throws a config error unless the publication is ours and we may add the table to it.
void CheckMayPublish(Connection& connection, const SourceOptions& options,
                     const CatalogTable& table);

// Creates the publication if it is missing. Throws like CheckMayHavePublication.
void EnsurePublication(Connection& connection, const SourceOptions& options);

// Adds the table to the publication, without the tables that inherit from it.
void Publish(Connection& connection, const SourceOptions& options, const CatalogTable& table);

// Takes the table out of the publication, if that is ours and names it.
void Unpublish(Connection& connection, const SourceOptions& options, const CatalogTable& table);

// The SQL condition on the rows that the publication gives of the table, or empty for all.
std::string ReadRowFilter(Connection& connection, const std::string& publication,
                          const CatalogTable& table);

}  // namespace headwater::postgres
