#include "sync/follow.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <list>
#include <ranges>
#include <utility>

#include "base/faults.h"
#include "base/mailbox.h"
#include "sync/reader_pool.h"
#include "sync/stream_pump.h"
#include "sync/table_set.h"
#include "sync/watermark.h"

namespace headwater {
namespace {

using std::chrono::milliseconds;
using Active = TableSet::Active;

// How soon the loop sees a stop request, or room that another source has made in the budget.
constexpr Duration kPoll = milliseconds(50);
constexpr Duration kMaxTick = milliseconds(1000);
constexpr Duration kProgressInterval = milliseconds(200);

// One connected stretch of following a source. Its state belongs to the thread that calls Run; the
// stream, the reads and the writers run on others, and answer through the mailbox.
class Session {
 public:
  Session(const SourceSpec& spec, const SyncContext& context, const FollowListener& listener,
          Source& source, std::stop_source cancel)
      : spec_(spec),
        context_(context),
        listener_(listener),
        source_(source),
        cancel_(std::move(cancel)),
        tables_(spec, context, listener, source),
        readers_(source),
        read_threads_(spec.copy_workers) {
    for (const Active& table : tables_.active() | std::views::values) {
      tick_ = std::min(tick_, table.spec.commit_interval);
    }
  }

  ~Session() {
    cancel_.request_stop();
    for (const std::future<void>& task : tasks_) task.wait();
  }

  void Start() {
    Observe();
    tables_.Report(/*running=*/true);
    if (tables_.active().empty()) return;
    pump_.emplace(
        tables_.OpenStream(source_), context_.memory.queued,
        [this](Delivery delivery, MemoryBudget::Lease lease) {
          mailbox_.Post([this, delivery = std::move(delivery), lease = std::move(lease)]() mutable {
            Deliver(std::move(delivery));
          });
        },
        [this](const std::exception_ptr& error) {
          mailbox_.Post([error] { std::rethrow_exception(error); });
        });
  }

  // Says whether it ended because a paused table is to go on, which takes a new session.
  bool Run(const std::stop_token& stop) {
    while (!stop.stop_requested() && !Finished() && !resumed_) {
      StartJobs();
      StartReads();
      ShowProgress(/*last=*/false);
      if (ReportIsDue()) Report(/*running=*/true);
      mailbox_.Serve(TimeToWait());
    }
    Drain(stop);
    return resumed_ && !stop.stop_requested();
  }

 private:
  bool Finished() {
    for (Active& table : tables_.active() | std::views::values) {
      const auto& committed = table.follower.committed();
      table.caught_up |= context_.once && table.follower.durable() && committed &&
                         committed->live && committed->shard.position >= tables_.log().end;
    }
    return (context_.once || !tables_.any_paused()) &&
           std::ranges::all_of(tables_.active() | std::views::values, &Active::caught_up);
  }

  // Commits what is whole, acknowledges it, and lets go of the source.
  void Drain(const std::stop_token& stop) {
    if (!pump_) return;
    pump_->StopReading();
    mailbox_.Serve(Duration::zero());
    draining_ = true;
    for (StartJobs(); running_jobs_ > 0; StartJobs()) mailbox_.Serve(kPoll);
    ShowProgress(/*last=*/true);
    // A table that only `run --once` follows would otherwise never see its upkeep finish.
    if (context_.once && !stop.stop_requested()) {
      tables_.ForEach([&](TableHandle, Active& table) { table.writer->Settle(stop); });
    }
    Report(/*running=*/false);
    pump_->Close();
  }

  Duration TimeToWait() {
    const Timestamp now = Now();
    Timestamp wake = std::min(now + kPoll, observed_at_ + tick_);
    for (const Active& table : tables_.active() | std::views::values) {
      wake = std::min(wake, table.follower.due_at().value_or(wake));
    }
    return wake - now;
  }

  void Deliver(Delivery delivery) {
    if (draining_) return;
    for (TableChanges& changes : delivery.tables) {
      const auto check = [&](Active& table) {
        for (const auto& mark : changes.transactions) table.follower.log_check().See(mark);
      };
      tables_.With(changes.table, check, /*is_gap=*/true);
      tables_.With(changes.table,
                   [&](Active& table) { table.follower.Append(std::move(changes)); });
    }
    inside_transaction_ = !delivery.reached;
    if (delivery.reached) Reach(*delivery.reached, delivery.committed_at);
  }

  void Reach(LogPosition reached, Timestamp committed_at) {
    reached_ = reached;
    const Timestamp watermark = watermark_.Reach(reached, committed_at);
    tables_.ForEach([&](TableHandle, Active& table) { table.follower.log_check().Reach(reached); },
                    /*is_gap=*/true);
    tables_.ForEach([&](TableHandle, Active& table) { table.follower.Reach(reached, watermark); });
  }

  // Stops the tables that changed in a way that the log does not tell. Says whether any other has a
  // new shape, which the record must hold before the table commits again.
  bool Observe() {
    bool reshaped = false;
    const Observation seen = source_.Observe();
    observed_at_ = Now();
    view_ = seen.view;
    tables_.ForEach([&](TableHandle handle, Active& table) {
      const TableCheck& check = seen.tables.at(handle);
      if (check.failure) throw Error(*check.failure);
      reshaped |= tables_.SetShape(table, check.shape);
      table.follower.set_in_doubt(check.in_doubt);
      table.follower.ForgetSeenBy(*view_);
    });
    resumed_ = !context_.once && tables_.AnyResumed();
    watermark_.Observe(seen.flushed, seen.time);
    if (!inside_transaction_) Reach(reached_, {});
    report_wanted_ = true;
    return reshaped;
  }

  bool InAHurry(const Active& table) const {
    return draining_ ||
           (context_.once && !table.caught_up && table.follower.HasRead(tables_.log().end));
  }

  bool HasJob(const Active& table) const { return table.follower.HasJob(InAHurry(table)); }

  // The source is checked after a job's changes have been read and before they are committed.
  void StartJobs() {
    const bool any = std::ranges::any_of(tables_.active() | std::views::values,
                                         [this](const Active& table) { return HasJob(table); });
    if (!any && Now() < observed_at_ + tick_) return;
    if (Observe()) Report(/*running=*/true);
    tables_.ForEach([this](TableHandle handle, Active& table) {
      if (!HasJob(table)) return;
      ++running_jobs_;
      Spawn(
          context_.pool,
          [writer = table.writer, job = table.follower.StartJob(InAHurry(table))]() mutable {
            return std::exchange(writer, nullptr)->Run(std::move(job));
          },
          [this, handle](std::future<WriteResult> result) {
            FinishJob(handle, std::move(result));
          });
    });
  }

  void FinishJob(TableHandle handle, std::future<WriteResult> outcome) {
    --running_jobs_;
    report_wanted_ = true;
    tables_.With(handle, [&](Active& table) {
      WriteResult result = outcome.get();
      if (result.paused) {
        tables_.Pause(handle);
        return;
      }
      if (result.committed) listener_.on_headway();
      table.follower.FinishJob(std::move(result));
    });
  }

  // Tables are copied one after another, so that each becomes live as early as it can. Two reads
  // beyond the workers keep them busy while finished ones wait for the stream.
  void StartReads() {
    const size_t max_reads = spec_.copy_workers + 2;
    const int64_t chunk_bytes =
        std::min<int64_t>(spec_.copy_chunk_bytes, context_.memory.read_bytes / max_reads);
    size_t reads = 0;
    for (const Active& table : tables_.active() | std::views::values) {
      reads += table.follower.outstanding_reads();
    }
    tables_.ForEach([&](TableHandle handle, Active& table) {
      for (; reads < max_reads && !context_.memory.queued.full(); ++reads) {
        std::optional<Read> read = table.follower.StartRead(chunk_bytes, view_);
        if (!read) break;
        table.copying |= read->kind != Read::Kind::kKeys;
        StartRead(handle, table.spec.name, std::move(*read), chunk_bytes);
      }
    });
    if (reads > 0) read_at_ = Now();
    if (Now() > read_at_ + 5 * kMaxTick) readers_.CloseIdle();
  }

  void StartRead(TableHandle handle, const std::string& name, Read read, int64_t chunk_bytes) {
    Spawn(
        read_threads_,
        [this, handle, name, read = std::move(read), chunk_bytes]() mutable {
          const bool has_rows = read.kind != Read::Kind::kPlan;
          readers_.Use([&](SourceReader& reader) {
            if (has_rows) FaultPoint("copy.read", name);
            read.Run(reader, handle, chunk_bytes);
          });
          if (has_rows) FaultPoint("copy.chunk", name);
          return std::move(read);
        },
        [this, handle](std::future<Read> result) {
          if (draining_) return;
          tables_.With(handle, [&](Active& table) { table.follower.FinishRead(result.get()); });
        });
  }

  // Runs `work` on the pool, then `done` on this thread with its result or its error.
  template <typename Work, typename Done>
  void Spawn(ThreadPool& pool, Work work, Done done) {
    tasks_.remove_if(IsReady<void>);
    tasks_.push_back(pool.Submit([this, work = std::move(work), done]() mutable {
      std::packaged_task<std::invoke_result_t<Work>()> task([&work] {
        try {
          return Work(std::move(work))();
        } catch (const std::exception& error) {
          throw Error::From(error);
        }
      });
      task();
      mailbox_.Post([done, result = task.get_future()]() mutable { done(std::move(result)); });
    }));
  }

  // Tables that commit together are reported together.
  bool ReportIsDue() const {
    return report_wanted_ && (running_jobs_ == 0 || Now() >= reported_at_ + 2 * tick_);
  }

  void Report(bool running) {
    report_wanted_ = false;
    reported_at_ = Now();
    const std::optional<LogPosition> durable = tables_.Report(running);
    if (durable <= acknowledged_) return;
    FaultPoint("source.acknowledge", spec_.name);
    pump_->Acknowledge(*durable);
    acknowledged_ = durable;
  }

  void ShowProgress(bool last) {
    if (!context_.on_progress) return;
    const bool due = Now() >= progress_at_ + kProgressInterval;
    if (due) progress_at_ = Now();
    for (Active& table : tables_.active() | std::views::values) {
      if (!table.copying) continue;
      CopyProgress progress = table.follower.progress();
      progress.finished |= last;
      table.copying = !progress.finished;
      if (due || progress.finished) context_.on_progress(progress);
    }
  }

  const SourceSpec& spec_;
  const SyncContext& context_;
  const FollowListener& listener_;
  Source& source_;
  std::stop_source cancel_;
  Mailbox mailbox_;
  TableSet tables_;

  Watermark watermark_;
  std::shared_ptr<const ReadView> view_;
  LogPosition reached_{};
  std::optional<LogPosition> acknowledged_;
  bool inside_transaction_ = false;
  bool draining_ = false;
  bool resumed_ = false;
  bool report_wanted_ = false;
  int running_jobs_ = 0;
  Duration tick_ = kMaxTick;
  Timestamp observed_at_;
  Timestamp reported_at_;
  Timestamp read_at_;
  Timestamp progress_at_;

  ReaderPool readers_;
  ThreadPool read_threads_;
  std::list<std::future<void>> tasks_;
  std::optional<StreamPump> pump_;
};

bool RunSession(const SourceSpec& spec, const SyncContext& context, const FollowListener& listener,
                const std::stop_token& stop) {
  // A stop cancels the setting up. Once running, the source is needed to wind down in good order.
  std::stop_source cancel;
  std::optional<std::stop_callback<std::function<void()>>> cancel_on_stop;
  cancel_on_stop.emplace(stop, [&cancel] { cancel.request_stop(); });
  const std::unique_ptr<Source> source = spec.connect(cancel.get_token());
  Session session(spec, context, listener, *source, cancel);
  session.Start();
  cancel_on_stop.reset();
  return session.Run(stop);
}

}  // namespace

void FollowSource(const SourceSpec& spec, const SyncContext& context,
                  const FollowListener& listener, const std::stop_token& stop) {
  while (RunSession(spec, context, listener, stop))
    spdlog::info("{}: a table is resumed", spec.name);
}

bool MayPass(const Error& error) {
  return error.kind() == ErrorKind::kTransient || error.kind() == ErrorKind::kConflict ||
         error.kind() == ErrorKind::kCommitUnknown;
}

void RecordSourceError(const std::string& source, const SyncContext& context, const Error& error) {
  try {
    SourceRecordFile file(context.store, context.warehouse, source);
    SourceRecord record = file.Load();
    for (TableRecord& table : record.tables | std::views::values) {
      if (record.process != context.process && SourceRecord::IsFresh(table.reported_at)) return;
      table.reported_at = {};
    }
    record.process = context.process;
    record.error = error;
    record.stopped = !MayPass(error);
    file.Save(record);
  } catch (const Error& failure) {
    spdlog::debug("{}: could not record the error: {}", source, failure.what());
  }
}

}  // namespace headwater
