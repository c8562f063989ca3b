#include "table/written_rows.h"

#include <arrow/record_batch.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "table/index.h"

namespace headwater {

WrittenRows WrittenRows::Write(const iceberg::Table& table, const Schema& schema,
                               const FileOptions& options, const arrow::RecordBatchVector& batches,
                               std::span<const int> indexed) {
  WrittenRows written;
  std::vector<RowLocation> placed;
  DataFileWriter output(table, schema, options, [&](iceberg::DataFile file, auto tags) {
    const auto number = static_cast<FileNumber>(written.files.size());
    written.files.push_back(std::move(file));
    for (uint32_t row = 0; row < tags.size(); ++row) placed[tags[row]] = {number, row};
  });
  try {
    for (const auto& rows : batches) {
      std::vector<uint32_t> numbers(rows->num_rows());
      std::ranges::iota(numbers, placed.size());
      placed.resize(placed.size() + numbers.size());
      output.Add(rows, numbers);
    }
    output.Flush();
  } catch (...) {
    DeleteUnused(table, written.files);
    throw;
  }
  if (indexed.empty()) return written;

  std::vector<KeyHash> hashes;
  hashes.reserve(placed.size());
  for (const auto& rows : batches)
    std::ranges::copy(HashKeys(*rows, indexed), std::back_inserter(hashes));
  written.entries = SortedEntries(hashes, placed);
  return written;
}

void DeleteUnused(const iceberg::Table& table, std::span<const iceberg::DataFile> files) {
  try {
    for (const iceberg::DataFile& file : files) table.store()->Delete(file.path);
  } catch (const Error& error) {
    spdlog::debug("left a file that no snapshot uses: {}", error.what());
  }
}

}  // namespace headwater
