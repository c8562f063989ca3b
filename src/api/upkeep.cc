#include "api/upkeep.h"

#include <algorithm>
#include <utility>

#include "api/with_table.h"
#include "sql/predicate.h"
#include "sync/table_layout.h"
#include "table/upkeep.h"

namespace headwater::api {
namespace {

template <typename Work>
auto WithWriter(const Config& config, const std::string& name, const Work& work) {
  return WithTable(config, name, [&](iceberg::Table& table, const TableConfig& wanted) {
    ThreadPool pool(1);
    WriterOptions options = WriterOptionsFor(config, wanted);
    options.intent = Intent::kPatchExisting;  // It only visits.
    TableWriter writer(std::move(table), std::move(options), pool);
    return work(writer, pool);
  });
}

size_t CountFiles(const FileSet& files) {
  return files.numbers().size() + files.delete_files().size();
}

int64_t DeleteWhere(TableWriter& writer, const std::string& where) {
  const iceberg::Table& table = writer.table();
  if (FollowsASource(table) && !table.schema().key.empty()) {
    throw Error(ErrorKind::kConfig, "it mirrors a database, so only that deletes its rows",
                "Delete them there, let the table catch up, and erase with no --where.");
  }
  const std::vector<ColumnMention> mentions = ParseCondition(where);
  Schema columns;
  std::ranges::copy_if(table.schema().fields, std::back_inserter(columns.fields),
                       [&](const Field& field) {
                         return std::ranges::any_of(mentions, [&](const ColumnMention& mention) {
                           return FoldCase(mention.name) == FoldCase(field.name);
                         });
                       });
  Predicate predicate(where, columns);
  const int64_t count = writer.staging().DeleteWhere(
      columns.fields, std::bind_front(&Predicate::Evaluate, &predicate));
  if (count > 0) writer.Commit();
  return count;
}

}  // namespace

Compacted Compact(const Config& config, const std::string& table) {
  return WithWriter(config, table, [](TableWriter& writer, ThreadPool& pool) {
    Compacted report{.files_before = CountFiles(writer.files())};
    Upkeep upkeep(writer, pool);
    upkeep.CompactNow(Upkeep::Goal::kFewFiles);
    report.deleted_files = upkeep.SweepNow(writer.options().retention.grace);
    writer.TidyCache();
    report.files_after = CountFiles(writer.files());
    return report;
  });
}

bool Exists(const Config& config, const std::string& table) {
  return iceberg::Table::Load(Warehouse(config).CatalogOf(config.FindTable(table))).has_value();
}

std::optional<std::string> RejectsOf(const Config& config, const std::string& table) {
  const TableConfig& wanted = config.FindTable(table);
  const std::string rejects = wanted.RejectsTable().name.ToString();
  return wanted.messages && Exists(config, rejects) ? std::optional(rejects) : std::nullopt;
}

Erasure Erase(const Config& config, const std::string& table,
              const std::optional<std::string>& where) {
  return WithWriter(config, table, [&](TableWriter& writer, ThreadPool& pool) {
    const int64_t deleted_rows = where ? DeleteWhere(writer, *where) : 0;
    Erasure erasure = headwater::Erase(writer, pool);
    erasure.deleted_rows = deleted_rows;
    return erasure;
  });
}

}  // namespace headwater::api
