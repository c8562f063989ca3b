#include "api/write.h"

#include <arrow/record_batch.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <format>
#include <set>
#include <utility>

#include "base/allocator.h"
#include "codec/inference.h"
#include "iceberg/catalog.h"
#include "iceberg/foreign_catalog.h"
#include "pipeline/record_changes.h"
#include "pipeline/warehouse.h"
#include "sql/lake.h"
#include "sync/table_layout.h"
#include "table/own_state.h"
#include "table/upkeep.h"

namespace headwater::api {
namespace {

// For a conflict that the writer cannot settle, such as an `erase` that took its files.
constexpr int kMaxAttempts = 3;

// Ends a pass that has met a column which the table lacks.
struct NewColumn : std::exception {};

class FileWrite {
 public:
  FileWrite(const Config& config, const TableConfig& wanted, const WriteRequest& request)
      : wanted_(wanted),
        follows_(!wanted.source.empty()),
        batch_bytes_(config.memory_limit / 24),
        catalog_(Warehouse(config).CatalogOf(wanted)),
        options_(WriterOptionsFor(config, wanted)),
        pinned_(request.columns),
        rules_{.key = wanted.key, .table = wanted.rules} {
    if (wanted.messages || wanted.holds_rejects) {
      throw Error(ErrorKind::kConfig, "only its source writes it",
                  "Send the records to its source, or write to another table.");
    }
    if (wanted.external) throw iceberg::WrittenByAnother();
    if (wanted.derivation) {
      throw Error(ErrorKind::kConfig, "it is computed from other tables",
                  "Write to one of its inputs.");
    }
    const bool patch = request.patch.value_or(wanted.patches);
    if (follows_ && (!patch || wanted.keeps_changes)) {
      throw Error(ErrorKind::kConfig, "only its source makes and deletes its rows",
                  wanted.keeps_changes ? "Write to another table."
                                       : "To fill columns of your own, add --merge patch.");
    }
    options_.intent = follows_ ? Intent::kPatchExisting : patch ? Intent::kPatch : Intent::kReplace;
    if (!follows_) pinned_.insert(wanted.selection.columns.begin(), wanted.selection.columns.end());
    for (const std::string& path : request.files)
      files_.emplace_back(path, request.input, config.cache_dir);
  }

  Written Run() {
    std::optional<iceberg::Table> table = iceberg::Table::Load(catalog_);
    if (!table && follows_) throw TableNotCreated(wanted_.name);
    if (!table) table = Create();
    if (!table) return written_;
    for (int attempt = 1;; ++attempt) {
      try {
        Apply(*std::move(table));
        return written_;
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::kCommitUnknown) {
          throw Error(
              error.kind(), error.what(),
              error.remedy() + "\nSee `headwater history` before you write the files again.");
        }
        if (error.kind() != ErrorKind::kConflict || attempt == kMaxAttempts || !writer_) throw;
        table = writer_->table().Reload();
      }
    }
  }

 private:
  void Apply(iceberg::Table table) {
    Open(std::move(table));
    try {
      Stage();
    } catch (const NewColumn&) {
      Open(writer_->table().Clone());
      const std::vector<Field> columns = Survey();
      writer_->Edit([&](const iceberg::Table& newest) { return AddColumns(newest, columns); });
      Open(writer_->table().Clone());
      Stage();
    }
    written_.passed_over = writer_->staging().passed_over();
    if (writer_->files().has_staged() || !writer_->staging().tombstones().staged().empty()) {
      writer_->Commit();
      if (!follows_) KeepUp();
    }
    writer_->TidyCache();
  }

  // Nothing if the files have no record to tell its columns by.
  std::optional<iceberg::Table> Create() {
    rules_.types = pinned_;
    rules_.may_delete = !rules_.key.empty();
    Schema schema{Survey()};
    if (!has_records_) return std::nullopt;
    for (const std::string& name : wanted_.key) {
      schema.key.push_back(schema.Find(name).value());
      Field& field = schema.fields[schema.key.back()];
      field.required = true;
      if (field.type.kind == TypeKind::kDouble || field.type.kind == TypeKind::kFloat) {
        throw Error(
            ErrorKind::kInput,
            std::format("the key \"{}\" would be a float or a double, which may round", name),
            "Give its type under `columns`, such as string or a decimal.");
      }
    }
    CheckNames(schema);
    written_.new_columns = schema.fields;
    iceberg::Definition definition = Define(std::move(schema), wanted_.rules, wanted_.partition_by);
    definition.format_version = wanted_.format_version;
    SortColumns(definition.schema, wanted_.sort_by);
    try {
      return iceberg::Table::Create(catalog_, definition);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kConflict) throw;
      return iceberg::Table::Load(catalog_);
    }
  }

  void CheckFits(const iceberg::Table& table) const {
    const auto differs = [&]() -> const char* {
      if (table.properties().contains(kDerivedProperty)) return "sql";
      if (FollowsASource(table) != follows_) return "from";
      if (follows_) return nullptr;
      if (rules_.key != wanted_.key) return "key";
      if (rules_.table != wanted_.rules) return "order_by or on_delete";
      return table.spec() != iceberg::ParsePartitionSpec(wanted_.partition_by, table.schema())
                 ? "partition_by"
                 : nullptr;
    };
    std::string cause = differs() != nullptr ? std::format("another {}", differs()) : "";
    for (const auto& [name, type] : pinned_) {
      if (rules_.types.at(name) != type)
        cause = std::format("\"{}\" as {}", name, rules_.types.at(name).ToString());
    }
    if (cause.empty()) return;
    throw Error(ErrorKind::kConfig, "it was made with " + cause,
                std::format("Change that back. To start afresh, {}.", catalog_->HowToRemove()));
  }

  void Open(iceberg::Table table) {
    if (IsPaused(table))
      throw Error(ErrorKind::kInput, "it is paused", "Let it go on with `headwater resume`.");
    const Schema schema = ColumnsOf(table);
    rules_ = {.types = pinned_,
              .table = TableRules::Of(table.properties()),
              .may_delete = !follows_ && !schema.key.empty()};
    for (const int column : schema.key) rules_.key.push_back(schema.fields[column].name);
    for (const Field& field : schema.fields) {
      rules_.types[field.name] = field.type.Bare();
      stored_.insert(field.name);
    }
    if (follows_) {
      for (const Field& field : FirstColumnsOf(table).fields) reserved_.insert(field.name);
      for (const std::string& name : rules_.key) reserved_.erase(name);
    }
    CheckFits(table);
    writer_.emplace(std::move(table), options_, pool_);
  }

  // The columns of the records that the table lacks.
  std::vector<int> Unknown(const Records& records) const {
    std::vector<int> unknown;
    for (int column = 0; column < std::ssize(records.schema.fields); ++column) {
      const std::string& name = records.schema.fields[column].name;
      if (reserved_.contains(name)) {
        throw Error(ErrorKind::kInput,
                    std::format("the column \"{}\" belongs to the table's source", name),
                    "Leave it out, or write it under another name.");
      }
      if (!stored_.contains(name) && !rules_.IsOwn(name)) unknown.push_back(column);
    }
    return unknown;
  }

  // Checks every record before the table changes at all, and returns the columns that it needs.
  std::vector<Field> Survey() {
    Inference inference;
    for (const InputFile& file : files_) {
      file.Read(batch_bytes_, [&](const Records& records, int64_t before) {
        has_records_ = true;
        for (const int column : Unknown(records))
          inference.Add(records.schema.fields[column], records.notations[column],
                        records.changes.rows->column(column));
        rules_.ToChanges(records, before);
      });
    }
    Schema columns{inference.Finish()};
    for (const auto& [name, type] : pinned_) {
      if (const std::optional<int> column = columns.Find(name)) {
        columns.fields[*column].type = type;
      } else if (!stored_.contains(name)) {
        columns.fields.push_back({name, type});
      }
    }
    std::ranges::copy(columns.fields, std::back_inserter(written_.new_columns));
    return columns.fields;
  }

  void Stage() {
    written_.records = 0;
    for (const InputFile& file : files_) {
      file.Read(batch_bytes_, [&](const Records& records, int64_t before) {
        if (!Unknown(records).empty()) throw NewColumn();
        const ChangeBatch changes = rules_.ToChanges(records, before);
        written_.records += changes.size();
        writer_->Stage(changes);
      });
    }
  }

  // No running process looks after a table that has no source.
  void KeepUp() {
    try {
      ThreadPool pool(1);
      Upkeep(*writer_, pool).Settle({});
    } catch (const Error& error) {
      spdlog::warn("{}: the rows are committed, but upkeep failed: {}", wanted_.name.ToString(),
                   error.Describe());
    }
  }

  const TableConfig& wanted_;
  const bool follows_;
  const int64_t batch_bytes_;
  const std::shared_ptr<iceberg::Catalog> catalog_;
  WriterOptions options_;
  std::map<std::string, Type> pinned_;
  RecordRules rules_;
  std::vector<InputFile> files_;
  std::set<std::string> stored_;    // The table's columns.
  std::set<std::string> reserved_;  // Those that only its source may set.
  bool has_records_ = false;
  Written written_;
  ThreadPool pool_{1};
  std::optional<TableWriter> writer_;
};

}  // namespace

Written Write(const Config& config, const std::string& table, const WriteRequest& request) {
  const TableConfig& wanted = config.FindTable(table);
  FitAllocatorTo(config.memory_limit);
  try {
    return FileWrite(config, wanted, request).Run();
  } catch (const Error& error) {
    throw error.About(wanted.name.ToString());
  }
}

}  // namespace headwater::api
