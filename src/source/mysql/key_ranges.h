#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/source_reader.h"
#include "source/mysql/source_keys.h"
#include "source/mysql/source_table.h"

// Queries that go through a table in the order of its key's index. Only the server compares keys.
namespace headwater::mysql {

// A few ranges that can be read side by side, and cover all the keys that the table has now.
std::vector<CopyRange> PlanRanges(Connection& connection, const SourceTable& table);

// Whether the keys are still in the order that the range was planned in.
bool StillFits(const CopyRange& range, const SourceTable& table);

// These select the text of each column that is read.
std::string SelectRangeSql(const SourceTable& table, const KeyBounds& bounds, int64_t limit);
std::string SelectKeysSql(const SourceTable& table, std::span<const KeyValues> keys);

}  // namespace headwater::mysql
