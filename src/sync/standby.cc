#include "sync/standby.h"

#include <spdlog/spdlog.h>

#include <map>
#include <memory>
#include <utility>

#include "base/retry.h"
#include "sync/mirror_set.h"
#include "table/index.h"
#include "table/own_state.h"

namespace headwater {
namespace {

// Indexes the files that another process commits.
class WarmIndex {
 public:
  WarmIndex(iceberg::Table table, const WriterOptions& options)
      : table_(std::move(table)),
        files_(table_, table_.current()),
        index_(table_, files_, options.cache_dir, options.resident_index_bytes) {}

  // False if the table has changed so that the index is of no more use.
  bool Advance(ThreadPool& pool) {
    if (!table_.IsNewest()) {
      const int64_t last_rollback = LastRollback(table_);
      table_ = table_.Reload();
      if (LastRollback(table_) != last_rollback) return false;
      index_.Cover(table_, files_.Advance(table_).added);
    }
    index_.Maintain(pool, /*visiting=*/true);
    return true;
  }

 private:
  iceberg::Table table_;
  FileSet files_;
  Index index_;
};

void Warm(const TableSpec& spec, std::unique_ptr<WarmIndex>& index, ThreadPool& pool) {
  try {
    if (index && index->Advance(pool)) return;
    index.reset();
    if (auto table = iceberg::Table::Load(spec.catalog))
      index = std::make_unique<WarmIndex>(*std::move(table), spec.writer);
  } catch (const Error& error) {
    spdlog::debug("{}: its index stays cold for now: {}", spec.name, error.what());
    index.reset();
  }
}

}  // namespace

void StandBy(const SourceSpec& spec, const SyncContext& context, const std::stop_token& stop) {
  std::map<std::string, std::unique_ptr<WarmIndex>> indexes;
  SourceRecordFile file(context.store, context.warehouse, spec.name);
  for (bool waited = false; !stop.stop_requested(); waited = true) {
    const SourceRecord record = file.Load();
    if (!record.IsKeptByAnother(context.process)) {
      if (waited) spdlog::info("{}: taking over", spec.name);
      return;
    }
    if (!waited) spdlog::info("{}: standing by, since another process follows it", spec.name);
    for (const TableSpec& table : KnownTables(spec, record)) {
      if (table.selected && !stop.stop_requested()) Warm(table, indexes[table.name], context.pool);
    }
    Pause(spec.tick, stop);
  }
}

}  // namespace headwater
