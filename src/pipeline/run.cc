#include "pipeline/run.h"

#include <fnmatch.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <condition_variable>
#include <format>
#include <mutex>
#include <ranges>
#include <thread>

#include "base/allocator.h"
#include "base/random.h"
#include "pipeline/retry.h"
#include "pipeline/selection.h"
#include "source/postgres/postgres.h"
#include "sync/follow.h"

namespace headwater {
namespace {

constexpr Duration kPatienceOfOnce = std::chrono::seconds(5);

bool Matches(const std::string& glob, const TableConfig& table) {
  const std::string name = table.name.ToString();
  return glob == name || fnmatch(glob.c_str(), name.c_str(), 0) == 0;
}

void CheckSelection(const Config& config, const RunOptions& options) {
  for (const std::string& glob : options.select) {
    if (std::ranges::none_of(config.tables, std::bind_front(Matches, glob))) {
      throw Error(ErrorKind::kConfig, std::format("--select {} matches no table", glob),
                  "Name tables as the config does, such as raw.users or 'raw.*'.");
    }
  }
}

SourceSpec MakeSpec(const Config& config, const Warehouse& warehouse, const SourceConfig& source,
                    const RunOptions& options) {
  SourceSpec spec{.name = source.name,
                  .connect = std::bind_front(postgres::Connect, source.postgres),
                  .copy_workers = source.copy_workers,
                  .copy_chunk_bytes = source.copy_chunk_size};
  for (const TableConfig& table : config.tables) {
    if (table.source != source.name) continue;
    try {
      TableSpec& added = spec.tables.emplace_back(SpecOf(config, warehouse, table));
      added.selected = options.select.empty() ||
                       std::ranges::any_of(options.select,
                                           [&](const auto& glob) { return Matches(glob, table); });
    } catch (const Error& error) {
      throw error.About(table.name.ToString());
    }
  }
  return spec;
}

void Pause(Duration duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, duration, [] { return false; });
}

// Follows one source through whatever failures may pass, and returns those that did not.
std::vector<Error> Supervise(const SourceSpec& spec, const SyncContext& context,
                             const std::stop_token& stop) {
  RetryPolicy retry(context.once ? kPatienceOfOnce : Duration::max());
  std::vector<Error> errors;
  const auto report = [&](const Error& error) {
    spdlog::error("{}", error.Describe());
    errors.push_back(error);
  };
  const FollowListener listener{.on_table_stopped = report,
                                .on_headway = [&] { retry.NoteHeadway(); }};
  while (!stop.stop_requested()) {
    // Each try gives the tables that stopped another chance.
    errors.clear();
    try {
      FollowSource(spec, context, listener, stop);
      break;
    } catch (const std::exception& thrown) {
      const Error error = Error::From(thrown).About(spec.name);
      if (error.kind() == ErrorKind::kCancelled) break;
      RecordSourceError(spec.name, context, error);
      const std::optional<Duration> pause =
          MayPass(error) ? retry.AfterFailure(std::chrono::steady_clock::now()) : std::nullopt;
      if (!pause) {
        report(error);
        break;
      }
      spdlog::warn("{}\n       Trying again in {}.", error.Describe(), FormatDuration(*pause));
      Pause(*pause, stop);
    }
  }
  return errors;
}

}  // namespace

TableSpec SpecOf(const Config& config, const Warehouse& warehouse, const TableConfig& table) {
  return {.name = table.name.ToString(),
          .catalog = warehouse.CatalogOf(table),
          .request = MakeRequest(table),
          .make_shaper = std::bind_front(MakeShaper, table),
          .partition_by = table.partition_by,
          .rules = table.rules,
          .keeps_changes = table.keeps_changes,
          .commit_interval = table.commit_interval,
          .writer = WriterOptionsFor(config, table)};
}

std::vector<Error> RunPipeline(const Config& config, const RunOptions& options,
                               const std::stop_token& stop) {
  CheckSelection(config, options);
  const Warehouse warehouse(config);
  std::vector<SourceSpec> sources;
  for (const SourceConfig& source : config.sources) {
    SourceSpec spec = MakeSpec(config, warehouse, source, options);
    if (std::ranges::any_of(spec.tables, &TableSpec::selected)) sources.push_back(std::move(spec));
  }

  FitAllocatorTo(config.memory_limit);
  SyncMemory memory(config.memory_limit);
  // Each compaction holds a file's worth of rows, which `memory_limit` allows for once.
  ThreadPool upkeep_pool(1);
  // Writers also wait for the disk, so there are more of them than cores.
  ThreadPool pool(std::thread::hardware_concurrency() + 2);
  const SyncContext context{.store = warehouse.store(),
                            .warehouse = config.warehouse,
                            .process = RandomUuid(),
                            .pool = pool,
                            .upkeep_pool = upkeep_pool,
                            .memory = memory,
                            .once = options.once,
                            .on_progress = options.on_progress};
  std::vector<std::future<std::vector<Error>>> supervisors;
  supervisors.reserve(sources.size());
  for (const SourceSpec& source : sources) {
    supervisors.push_back(
        std::async(std::launch::async, [&] { return Supervise(source, context, stop); }));
  }
  std::vector<Error> errors;
  for (auto& supervisor : supervisors)
    std::ranges::move(supervisor.get(), std::back_inserter(errors));
  if (options.once && stop.stop_requested()) {
    errors.emplace_back(ErrorKind::kCancelled, "stopped before the tables had caught up",
                        "Run it again, and it goes on from what is committed.");
    spdlog::error("{}", errors.back().Describe());
  }
  return errors;
}

}  // namespace headwater
