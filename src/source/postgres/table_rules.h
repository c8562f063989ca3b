#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/source.h"
#include "source/postgres/catalog.h"

// Which tables can be followed exactly, by which key and with which columns. Each function throws
// an input or config error whose remedy mends the table.
namespace headwater::postgres {

// The table and all its partitions keep their rows here and write to the log.
void CheckStorage(const CatalogTable& table);

// `requested` if it is not empty, or else the table's own key. It is not checked yet.
std::vector<std::string> ChooseKey(const CatalogTable& table, std::vector<std::string> requested);

// The indexes that keep `key` unique at every moment. Throws nothing.
std::vector<const CatalogIndex*> IndexesBacking(const CatalogTable& table,
                                                std::span<const std::string> key);

// The key is unique and never null, and the log carries it for each update and delete.
void CheckKey(const CatalogTable& table, std::span<const std::string> key);

// Adding the table to the publication, or to a new one of ours, breaks no write to it.
void CheckSafeToPublish(const CatalogTable& table, const std::string& publication,
                        int major_version);

// If the publication exists, it gives all changes of the table under the table's own name, once it
// holds the table.
void CheckPublication(const CatalogTable& table, const std::string& publication);

// Whether the publication's column list, if it has one, holds the column. Throws nothing.
bool IsPublished(const CatalogTable& table, const CatalogColumn& column);

// The columns to read, in the table's order. Throws nothing.
std::vector<CatalogColumn> ColumnsToRead(const CatalogTable& table, const TableRequest& request,
                                         std::span<const std::string> key);

}  // namespace headwater::postgres
