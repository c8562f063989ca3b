#include "api/upkeep.h"

#include <algorithm>
#include <utility>

#include "api/derived.h"
#include "api/with_table.h"
#include "iceberg/foreign_catalog.h"
#include "sql/predicate.h"
#include "sync/table_layout.h"
#include "table/own_state.h"
#include "table/upkeep.h"

namespace headwater::api {
namespace {

template <typename Work>
auto WithWriter(const Config& config, const std::string& name, const Work& work) {
  return WithTable(config, name, [&](iceberg::Table& table, const TableConfig& wanted) {
    if (wanted.external) throw iceberg::WrittenByAnother();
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
  if (table.properties().contains(kDerivedProperty)) {
    throw Error(ErrorKind::kConfig, "it is computed from other tables, so only those lose rows",
                "Erase them from its input, which reaches this table too.");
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

Erasure EraseOne(const Config& config, const std::string& table,
                 const std::optional<std::string>& where) {
  return WithWriter(config, table, [&](TableWriter& writer, ThreadPool& pool) {
    const int64_t deleted_rows = where ? DeleteWhere(writer, *where) : 0;
    Erasure erasure = headwater::Erase(writer, pool);
    erasure.deleted_rows = deleted_rows;
    return erasure;
  });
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
  return wanted.has_rejects() && Exists(config, rejects) ? std::optional(rejects) : std::nullopt;
}

std::vector<std::pair<std::string, Erasure>> Erase(const Config& config, const std::string& table,
                                                   const std::optional<std::string>& where) {
  const std::vector<std::string> derived = DerivedFrom(config, table);
  std::vector<std::pair<std::string, Erasure>> erased;
  if (!config.FindTable(table).external || where || derived.empty())
    erased.emplace_back(table, EraseOne(config, table, where));
  if (derived.empty()) return erased;

  // Each keeps the snapshots that it last read. It moves on to those with no deleted rows, and then
  // the others can go.
  ForgetPast(config, derived);
  for (const std::string& name : derived) {
    erased.emplace_back(name, EraseOne(config, name, {}));
    if (const auto rejects = RejectsOf(config, name))
      erased.emplace_back(*rejects, EraseOne(config, *rejects, {}));
  }
  ForgetPast(config, derived);
  for (auto& [name, erasure] : erased) {
    Erasure last = EraseOne(config, name, {});
    last.deleted_files += erasure.deleted_files;
    last.deleted_rows = erasure.deleted_rows;
    erasure = std::move(last);
  }
  return erased;
}

}  // namespace headwater::api
