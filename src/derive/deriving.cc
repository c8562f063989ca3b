#include "derive/deriving.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <deque>
#include <map>
#include <ranges>
#include <utility>

#include "derive/chain.h"
#include "sync/shard_state.h"
#include "sync/tasks.h"

namespace headwater {
namespace {

constexpr Duration kPoll = std::chrono::milliseconds(50);
constexpr int kMaxAttempts = 10;

class Deriving {
 public:
  Deriving(std::span<const DerivedSpec> tables, const SyncContext& context,
           const DeriveOptions& options, const std::stop_token& stop)
      : file_(context.store, context.warehouse, kDerivedRecord),
        context_{context.pool, context.upkeep_pool, options.once, options.keeps_no_past, stop},
        pool_(options.threads) {
    for (const std::vector<const DerivedSpec*>& chain : SplitIntoChains(tables))
      runs_.emplace_back(Chain(chain, context_));
  }

  ~Deriving() { tasks_.Wait(); }

  bool IsKeptByAnother() {
    const SourceRecord record = file_.Load();
    return std::ranges::any_of(runs_, [&](const Run& run) {
      return std::ranges::any_of(
          run.chain.Troubles() | std::views::keys, [&](const std::string& name) {
            return record.tables.contains(name) && IsKept(record.tables.at(name));
          });
    });
  }

  std::vector<Error> Keep() {
    for (const Run& run : runs_) troubles_.merge(run.chain.Troubles());
    while (std::ranges::any_of(runs_,
                               [this](const Run& run) { return run.is_busy || IsWanted(run); })) {
      Timestamp wake = Now() + kPoll;
      for (Run& run : runs_) {
        if (run.is_busy || !IsWanted(run)) continue;
        if (run.due_at <= Now()) Start(run);
        if (!run.is_busy) wake = std::min(wake, run.due_at.value());
      }
      if (!context_.once && (has_news_ || Now() >= reported_at_ + SourceRecord::kHeartbeat))
        Report(true);
      tasks_.Serve(wake - Now());
    }
    Report(false);
    std::vector<Error> errors;
    for (const auto& [name, trouble] : troubles_) {
      if (trouble && trouble->stops) errors.push_back(trouble->error.About(name));
    }
    return errors;
  }

 private:
  struct Run {
    Chain chain;
    std::optional<Timestamp> due_at = Timestamp();
    bool is_busy = false;
  };

  bool IsWanted(const Run& run) const { return run.due_at && !context_.stop.stop_requested(); }

  void Start(Run& run) {
    run.is_busy = true;
    tasks_.Spawn(
        pool_, [&run] { return run.chain.Step(); },
        [this, &run](std::future<std::optional<Timestamp>> next) {
          run.is_busy = false;
          run.due_at = next.get();
          for (auto& [name, trouble] : run.chain.Troubles()) {
            has_news_ |= Describe(trouble) != Describe(troubles_.at(name));
            troubles_[name] = std::move(trouble);
          }
        });
  }

  static std::string Describe(const std::optional<Chain::Trouble>& trouble) {
    return trouble && trouble->stops ? trouble->error.Describe() : "";
  }

  // Other processes may keep other tables, so it changes only its own entries.
  void Report(bool running) {
    reported_at_ = Now();
    has_news_ = false;
    for (int attempt = 1; attempt <= kMaxAttempts; ++attempt) {
      try {
        SourceRecord record = file_.Load();
        int64_t saves = 1;
        for (const auto& [name, trouble] : troubles_) {
          TableRecord& entry = record.tables[name];
          // An error may quote a key that is then erased, so no version of the record keeps it.
          if (entry.error && entry.error->Describe() != Describe(trouble))
            saves = SourceRecordFile::kRecordsKept;
          entry.error = trouble && trouble->stops ? std::optional(trouble->error) : std::nullopt;
          if (context_.once) continue;
          entry.followed = running;
          entry.progress = std::to_string(ToMicros(reported_at_));
        }
        while (saves-- > 0) file_.Save(record);
        return;
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::kConflict) continue;
        return spdlog::warn("the derived tables' state is not reported: {}", error.Describe());
      }
    }
  }

  SourceRecordFile file_;
  DeriveContext context_;
  std::deque<Run> runs_;
  std::map<std::string, std::optional<Chain::Trouble>> troubles_;
  Timestamp reported_at_;
  bool has_news_ = false;
  Tasks tasks_;
  ThreadPool pool_;
};

}  // namespace

bool IsKept(const TableRecord& entry) {
  return entry.followed &&
         SourceRecord{.reported_at = FromMicros(std::stoll(entry.progress))}.is_fresh();
}

std::vector<Error> Derive(std::span<const DerivedSpec> tables, const SyncContext& context,
                          const DeriveOptions& options, const std::stop_token& stop) {
  if (tables.empty() || stop.stop_requested()) return {};
  Deriving deriving(tables, context, options, stop);
  while (options.standby && !stop.stop_requested() && deriving.IsKeptByAnother())
    Pause(20 * kPoll, stop);
  return stop.stop_requested() ? std::vector<Error>() : deriving.Keep();
}

}  // namespace headwater
