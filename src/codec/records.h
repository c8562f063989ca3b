#pragma once

#include <arrow/io/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/change_batch.h"
#include "model/schema.h"

// Readers of the files that people keep rows in. They throw input errors that say where and what to
// do, and quote no value.
namespace headwater {

struct Records {
  // How a column's cells were written. All but kTyped are strings.
  enum class Notation : uint8_t {
    kTyped,    // The file gives the type.
    kText,     // Any text, which may spell a number or a time.
    kLiteral,  // JSON's numbers, true, false and null.
    kString,   // JSON that has strings, objects or arrays. The last two are as they were written.
  };

  Schema schema;
  std::vector<Notation> notations;
  ChangeBatch changes;         // Upserts, in which a field that a record leaves out is absent.
  std::vector<int64_t> lines;  // Of each record, or empty if the format has no lines.
};

// Batches that are not empty, of about `max_bytes`; then nothing.
using NextRecords = std::function<std::optional<Records>()>;

// The first row names the columns. An empty field is null, and "" is the empty string.
NextRecords ReadCsv(std::shared_ptr<arrow::io::InputStream> input, char delimiter,
                    int64_t max_bytes);

// One object on each line.
NextRecords ReadJsonLines(std::shared_ptr<arrow::io::InputStream> input, int64_t max_bytes);

// The texts of each array's elements. Null if a cell is not a JSON array.
std::shared_ptr<arrow::ListArray> SplitJsonArrays(const arrow::StringArray& texts);

// A map becomes a list of its entries. A time that is finer than a microsecond is an error, or is
// cut.
NextRecords ReadParquet(std::shared_ptr<arrow::io::RandomAccessFile> input, int64_t max_bytes,
                        bool cuts_times = false);

// Likewise for Arrow's streaming format.
NextRecords ReadArrow(const std::shared_ptr<arrow::io::InputStream>& input, int64_t max_bytes);

}  // namespace headwater
