#pragma once

#include <functional>
#include <string_view>

#include "api/read.h"

namespace headwater::app {

enum class Format { kTable, kCsv, kJsonLines, kParquet, kArrow, kYson, kBinaryYson };

using ByteSink = std::function<void(std::string_view)>;

// Reads the result to its end, and hands its bytes to `sink` a bounded piece at a time. In CSV,
// NULL is an empty field and the empty string is "".
void WriteRows(const QueryResult& result, Format format, const ByteSink& sink);

// Throws a usage error for a binary format if stdout is a terminal.
void CheckPrintable(Format format);

// Writes the rows to stdout, after logging their notes and each table that is incomplete.
void PrintRows(const api::Rows& rows, Format format);

}  // namespace headwater::app
