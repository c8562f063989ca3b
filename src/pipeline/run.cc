#include "pipeline/run.h"

#include <fnmatch.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <format>
#include <thread>

#include "base/allocator.h"
#include "base/random.h"
#include "base/retry.h"
#include "derive/derived_state.h"
#include "derive/deriving.h"
#include "ingest/ingest.h"
#include "ingest/loader.h"
#include "pipeline/derived_specs.h"
#include "pipeline/ingest_specs.h"
#include "pipeline/specs.h"
#include "sync/follow.h"
#include "sync/standby.h"

namespace headwater {
namespace {

bool Matches(const std::string& glob, const std::string& name) {
  return glob == name || fnmatch(glob.c_str(), name.c_str(), 0) == 0;
}

void CheckSelection(const Config& config, const RunOptions& options) {
  for (const std::string& glob : options.select) {
    // A family may yet make such a table.
    if (config.families.empty() && std::ranges::none_of(config.tables, [&](const auto& table) {
          return Matches(glob, table.name.ToString());
        })) {
      throw Error(ErrorKind::kConfig, std::format("--select {} matches no table", glob),
                  "Name tables as the config does, such as raw.users or 'raw.*'.");
    }
  }
}

// The sources that have a table to follow, and what they share.
class Pipeline {
 public:
  Pipeline(const Config& config, const RunOptions& options)
      : warehouse_(config),
        lineage_(config),
        memory_(config.memory_limit),
        context_{.store = warehouse_.store(),
                 .warehouse = config.warehouse,
                 .process = RandomUuid(),
                 .pool = pool_,
                 .upkeep_pool = upkeep_pool_,
                 .memory = memory_,
                 .once = options.once,
                 .on_progress = options.on_progress} {
    CheckSelection(config, options);
    const auto selects = [globs = options.select](const std::string& name) {
      return globs.empty() ||
             std::ranges::any_of(globs, [&](const auto& glob) { return Matches(glob, name); });
    };
    for (const SourceConfig& source : config.sources) {
      if (options.source.value_or(source.name) != source.name) continue;
      if (source.has_messages()) {
        IngestSpec spec = IngestSpecOf(config, warehouse_, source, selects);
        if (std::ranges::any_of(spec.tables, &IngestTable::selected))
          ingests_.push_back(std::move(spec));
        continue;
      }
      SourceSpec spec = SpecOf(config, warehouse_, source, selects);
      if (!spec.families.empty() || std::ranges::any_of(spec.tables, &TableSpec::selected))
        sources_.push_back(std::move(spec));
    }
    if (!options.source) derived_ = DerivedSpecsOf(config, warehouse_, lineage_);
    std::erase_if(derived_, [&](const DerivedSpec& table) { return !selects(table.name); });
    programs_ = CompileAll(derived_);
  }

  const std::vector<SourceSpec>& sources() const { return sources_; }
  const std::vector<IngestSpec>& ingests() const { return ingests_; }
  const std::vector<DerivedSpec>& derived() const { return derived_; }
  const std::map<std::string, Program>& programs() const { return programs_; }
  const SyncContext& context() const { return context_; }

 private:
  Warehouse warehouse_;
  Lineage lineage_;
  std::vector<DerivedSpec> derived_;
  std::map<std::string, Program> programs_;
  std::vector<SourceSpec> sources_;
  std::vector<IngestSpec> ingests_;
  SyncMemory memory_;
  // Each compaction holds a file's worth of rows, which `memory_limit` allows for once.
  ThreadPool upkeep_pool_{1};
  // Writers also wait for the disk, so there are more of them than cores.
  ThreadPool pool_{std::thread::hardware_concurrency() + 2};
  SyncContext context_;
};

// Follows one source through whatever failures may pass, and returns those that did not.
std::vector<Error> Supervise(const SourceSpec& spec, const SyncContext& context, bool standby,
                             const auto& follow, const std::stop_token& stop) {
  RetryPolicy retry(context.once ? kPatienceOfOnce : Duration::max());
  while (!stop.stop_requested()) {
    try {
      if (standby) StandBy(spec, context, stop);
      return follow(context, [&] { retry.NoteHeadway(); }, stop);
    } catch (const std::exception& thrown) {
      const Error error = Error::From(thrown).About(spec.name);
      if (error.kind() == ErrorKind::kCancelled) break;
      RecordSourceError(spec.name, context, error);
      const std::optional<Duration> pause =
          MayPass(error) ? retry.AfterFailure(std::chrono::steady_clock::now()) : std::nullopt;
      if (!pause) {
        spdlog::error("{}", error.Describe());
        return {error};
      }
      spdlog::warn("{}\n       Trying again in {}.", error.Describe(), FormatDuration(*pause));
      Pause(*pause, stop);
    }
  }
  return {};
}

}  // namespace

std::vector<Error> RunPipeline(const Config& config, const RunOptions& options,
                               const std::stop_token& stop) {
  FitAllocatorTo(config.memory_limit);
  const Pipeline pipeline(config, options);
  std::vector<std::future<std::vector<Error>>> supervisors;
  for (const SourceSpec& source : pipeline.sources()) {
    supervisors.push_back(std::async(std::launch::async, [&] {
      return Supervise(source, pipeline.context(), options.standby,
                       std::bind_front(FollowSource, std::cref(source)), stop);
    }));
  }
  for (const IngestSpec& source : pipeline.ingests()) {
    supervisors.push_back(std::async(std::launch::async, [&] {
      return Supervise(ForStandby(source), pipeline.context(), options.standby,
                       std::bind_front(IngestSource, std::cref(source)), stop);
    }));
  }
  const auto derive = [&](bool once, const std::stop_token& until) {
    return Derive(pipeline.derived(), pipeline.context(),
                  {ChainsAtOnce(config), once, options.standby, options.keeps_no_past}, until);
  };
  if (supervisors.empty() && !options.once) return derive(false, stop);

  // They move beside the sources, and are settled once those have ended by themselves.
  std::stop_source sources_ended;
  auto beside = std::async(options.once ? std::launch::deferred : std::launch::async, derive, false,
                           sources_ended.get_token());
  std::vector<Error> errors;
  for (auto& supervisor : supervisors)
    std::ranges::move(supervisor.get(), std::back_inserter(errors));
  sources_ended.request_stop();
  const std::vector<Error> stopped = beside.get();
  std::ranges::copy(stop.stop_requested() ? stopped : derive(true, stop),
                    std::back_inserter(errors));
  if (options.once && stop.stop_requested()) {
    errors.emplace_back(ErrorKind::kCancelled, "stopped before the tables had caught up",
                        "Run it again, and it goes on from what is committed.");
    spdlog::error("{}", errors.back().Describe());
  }
  return errors;
}

Preview PreviewPipeline(const Config& config, const RunOptions& options) {
  const Pipeline pipeline(config, options);
  Preview all;
  for (const SourceSpec& source : pipeline.sources()) {
    Preview preview = PreviewSource(source, pipeline.context());
    std::ranges::move(preview.actions, std::back_inserter(all.actions));
    std::ranges::move(preview.errors, std::back_inserter(all.errors));
  }
  for (const IngestSpec& source : pipeline.ingests()) {
    const SourceRecord record =
        SourceRecordFile(pipeline.context().store, config.warehouse, source.name).Load();
    for (const IngestTable& table : source.tables) {
      try {
        const TableRecord* const entry =
            record.tables.contains(table.name) ? &record.tables.at(table.name) : nullptr;
        if (table.selected &&
            !Loader(table, pipeline.context(), entry).Describe().durable->has_begun)
          all.actions.push_back(std::format("{}: it would begin to take {}", table.name,
                                            table.subscription.patterns.front()));
      } catch (const Error& error) {
        all.errors.push_back(error.About(table.name));
      }
    }
  }
  for (const DerivedSpec& table : pipeline.derived()) {
    const std::optional<iceberg::Table> stored = iceberg::Table::Load(table.catalog);
    const auto state = stored ? DerivedState::Read(*stored, stored->current()) : std::nullopt;
    const auto program = pipeline.programs().find(table.name);
    if (!state || (program != pipeline.programs().end() &&
                   !state->fingerprint.Agrees(program->second.fingerprint)))
      all.actions.push_back(
          std::format("{}: all of it would be computed{}", table.name, state ? " again" : ""));
  }
  return all;
}

}  // namespace headwater
