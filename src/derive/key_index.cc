#include "derive/key_index.h"

#include <arrow/api.h>
#include <xxhash.h>

#include <algorithm>
#include <format>
#include <ranges>
#include <utility>

#include "table/file_scan.h"

namespace headwater {

KeyHasher::KeyHasher(const Key& key, const Schema& table)
    : fields_(KeyFields({table.fields, key.columns})) {
  if (key.formulas.empty()) return;
  std::vector<std::string> values;
  values.reserve(key.formulas.size());
  for (const std::string& formula : key.formulas) values.push_back(std::format("try({})", formula));
  formulas_.emplace(Select{.sql = {.text = std::format("select {} from given", Joined(values))},
                           .tables = {{{"main", "given"}, {fields_}}}});
}

std::shared_ptr<arrow::RecordBatch> KeyHasher::Values(
    const std::shared_ptr<arrow::RecordBatch>& rows) {
  return formulas_ ? formulas_->RunWhole({Statement::RowsOf({rows})}) : rows;
}

std::vector<KeyHash> KeyHasher::Hash(const std::shared_ptr<arrow::RecordBatch>& rows, Nulls nulls) {
  const auto values = Values(rows);
  std::vector<KeyHash> hashes = HashLeadingKey(*values, values->num_columns());
  if (nulls == Nulls::kWanted) return hashes;
  const arrow::ArrayDataVector& columns = values->column_data();
  size_t kept = 0;
  for (int64_t row = 0; row < values->num_rows(); ++row) {
    if (std::ranges::none_of(columns, [row](const auto& column) { return column->IsNull(row); }))
      hashes[kept++] = hashes[row];
  }
  hashes.resize(kept);
  return hashes;
}

void SortDistinct(std::vector<KeyHash>& hashes) {
  std::vector<KeyHash> distinct;
  for (const uint32_t at : SortByHash(hashes)) {
    if (distinct.empty() || distinct.back() != hashes[at]) distinct.push_back(hashes[at]);
  }
  hashes = std::move(distinct);
}

void DropIndexes(const std::filesystem::path& folder) {
  std::error_code ignored;
  for (const auto& file : std::filesystem::recursive_directory_iterator(folder, ignored)) {
    if (file.path().extension() == ".run") std::filesystem::remove(file.path(), ignored);
  }
}

KeyIndexes::KeyIndexes(const FileSet& files, Schema schema, std::filesystem::path folder,
                       int64_t resident_bytes, ThreadPool& pool)
    : files_(files),
      schema_(std::move(schema)),
      folder_(std::move(folder)),
      resident_bytes_(resident_bytes),
      pool_(pool) {}

KeyIndexes::Entry& KeyIndexes::EntryOf(const Key& key) {
  const auto found = entries_.find(key);
  return found != entries_.end() ? found->second
                                 : entries_.try_emplace(key, KeyHasher(key, schema_)).first->second;
}

const Index& KeyIndexes::IndexOf(const iceberg::Table& table, const Key& key) {
  Entry& entry = EntryOf(key);
  if (!entry.index) {
    std::string name = table.uuid() + Joined(key.formulas);
    for (const Field& field : entry.hasher.fields())
      name +=
          std::format(" {} {} {}", std::to_underlying(field.id), field.name, field.type.ToString());
    const auto hash = [&entry](const auto& rows) {
      return entry.hasher.Hash(rows, KeyHasher::Nulls::kWanted);
    };
    entry.index.emplace(
        table, files_,
        Index::Subject{folder_ / std::format("{:016x}", XXH3_64bits(name.data(), name.size())),
                       entry.hasher.fields(), hash},
        resident_bytes_);
    entry.index->RemoveUnusedRuns();
  } else if (entry.covered_until != files_.next_number()) {
    std::vector<FileNumber> added = files_.numbers();
    std::erase_if(added, [&](FileNumber file) { return file < entry.covered_until; });
    entry.index->Cover(table, added);
  }
  entry.covered_until = files_.next_number();
  entry.index->Maintain(pool_, /*visiting=*/false);
  return *entry.index;
}

}  // namespace headwater
