#include "ingest/ingest.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <deque>
#include <ranges>
#include <utility>

#include "base/faults.h"
#include "ingest/export_reader.h"
#include "ingest/intake.h"
#include "sync/enrolment.h"
#include "sync/requests.h"
#include "sync/standby.h"
#include "table/own_state.h"

namespace headwater {
namespace {

// How soon the loop sees a stop request, or room that another source has made in the budget.
constexpr Duration kPoll = std::chrono::milliseconds(50);

constexpr size_t kMaxReadsAtOnce = 16;
constexpr int kMaxReadsInARow = 8;
constexpr int64_t kMaxParcelBytes = 2 * kMiB;

// One stretch of reading a source. Its state belongs to the thread that calls Run.
class Session {
 public:
  Session(const IngestSpec& spec, const SyncContext& context,
          const std::function<void()>& on_headway)
      : spec_(spec),
        context_(context),
        on_headway_(on_headway),
        file_(context.store, context.warehouse, spec.name),
        record_(file_.Load()),
        requests_(context.store, context.warehouse, spec.name) {}

  ~Session() {
    cancel_.request_stop();
    tasks_.Wait();
  }

  // Says whether it ended because a table is to be read in another way, which takes a new session.
  bool Run(const std::stop_token& stop) {
    const std::stop_callback cancel(stop, [this] { cancel_.request_stop(); });
    Start();
    while (!stop.stop_requested() && !renews_ && !IsFinished()) {
      StartReads();
      for (Intake& intake : intakes_) intake.Step(/*hurry=*/false);
      Poll();
      Report(/*running=*/true);
      tasks_.Serve(TimeToWait());
    }
    Drain(stop);
    return renews_ && !stop.stop_requested();
  }

  std::vector<Error> Errors() const {
    std::vector<Error> errors;
    for (const Intake& intake : intakes_) {
      if (intake.record().error) errors.push_back(intake.record().error->About(intake.spec().name));
    }
    return errors;
  }

 private:
  struct Reading {
    std::unique_ptr<MessageReader> reader;
    std::map<size_t, Intake*> intakes;  // By the reader's numbers for them.
    bool is_export = false;
    bool is_busy = false;
    Timestamp due_at;

    bool is_wanted() const {
      return std::ranges::any_of(intakes | std::views::values, &Intake::is_open);
    }
  };

  void Start() {
    for (auto& [name, entry] : record_.tables) {
      entry.followed = false;
      entry.removed = !std::ranges::contains(spec_.tables, name, &IngestTable::name);
    }
    for (const IngestTable& table : spec_.tables) {
      if (table.selected)
        intakes_.emplace_back(table, context_, tasks_, record_.tables[table.name]);
    }
    reattaching_ = requests_.List();
    source_ = spec_.connect(cancel_.get_token());
    std::vector<Subscription> subscriptions;
    std::vector<Intake*> subscribers;
    for (Intake& intake : intakes_ | std::views::filter(&Intake::is_open)) {
      Subscription subscription = intake.Resume();
      subscription.accepts_gaps = !reattaching_.empty();
      if (intake.state().awaits_export) {
        readings_.push_back({ReadExport(intake.spec(), std::move(subscription), *source_,
                                        context_.once, cancel_.get_token()),
                             {{0, &intake}},
                             true});
      } else {
        subscriptions.push_back(std::move(subscription));
        subscribers.push_back(&intake);
      }
    }
    for (std::unique_ptr<MessageReader>& reader :
         source_->Open(std::move(subscriptions), context_.once)) {
      Reading& reading = readings_.emplace_back(std::move(reader));
      for (const size_t table : reading.reader->tables())
        reading.intakes[table] = subscribers[table];
    }
    readers_.emplace(std::min(readings_.size(), kMaxReadsAtOnce));
  }

  // Readers take turns at being first.
  void StartReads() {
    const size_t first = ++rounds_;
    for (size_t at = 0; at < readings_.size() && !context_.memory.queued.full(); ++at) {
      Reading& reading = readings_[(first + at) % readings_.size()];
      if (reading.is_busy || Now() < reading.due_at || !reading.is_wanted()) continue;
      reading.is_busy = true;
      tasks_.Spawn(
          *readers_, [this, &reading] { Read(reading); },
          [&reading](std::future<void> outcome) { FinishRead(reading, std::move(outcome)); });
    }
  }

  // On a reader's thread. With a backlog it goes on for a while, since busy cores are slow to wake
  // the thread that would ask for more.
  void Read(const Reading& reading) {
    const int64_t max_bytes = std::min(context_.memory.job_bytes / 8, kMaxParcelBytes);
    for (int count = 0; count < kMaxReadsInARow; ++count) {
      std::vector<Parcel> parcels = reading.reader->Next(max_bytes);
      const bool has_more =
          std::ranges::any_of(
              parcels, [&](const Parcel& parcel) { return parcel.bytes() >= max_bytes / 2; }) &&
          std::ranges::none_of(parcels,
                               [](const Parcel& parcel) { return parcel.ended || parcel.failure; });
      tasks_.Post([&reading, parcels = std::move(parcels)]() mutable {
        for (Parcel& parcel : parcels) {
          Intake& intake = *reading.intakes.at(parcel.table);
          intake.Take(std::move(parcel));
        }
      });
      if (!has_more || context_.memory.queued.full() || cancel_.stop_requested() ||
          Now() < reading.reader->due_at())
        return;
    }
  }

  static void FinishRead(Reading& reading, std::future<void> outcome) {
    reading.is_busy = false;
    reading.due_at = reading.reader->due_at();
    try {
      outcome.get();
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kCancelled) return;
      if (!StopsOneTable(error)) throw;
      for (Intake* intake : reading.intakes | std::views::values) intake->Take({.failure = error});
    }
  }

  bool IsFinished() {
    for (const Reading& reading : readings_) {
      const Intake& intake = *reading.intakes.begin()->second;
      renews_ |= reading.is_export && !intake.is_open() && intake.is_settled() &&
                 !intake.state().awaits_export;
    }
    return std::ranges::all_of(intakes_, [this](const Intake& intake) {
      return !intake.is_open() && intake.is_settled() &&
             (context_.once || !spec_.can_reread || !intake.is_paused());
    });
  }

  // Requests and resumptions come through the warehouse.
  void Poll() {
    const bool awaits = std::ranges::any_of(
        intakes_, [](const Intake& intake) { return intake.is_paused() || intake.record().error; });
    if (Now() < polled_at_ + (awaits ? spec_.tick : SourceRecord::kHeartbeat) || !spec_.can_reread)
      return;
    polled_at_ = Now();
    renews_ |= reattaching_.empty() && !requests_.List().empty();
    for (const Intake& intake : intakes_) {
      if (context_.once || !intake.is_paused()) continue;
      const std::optional<iceberg::Table> table = iceberg::Table::Load(intake.spec().catalog);
      renews_ |= !table || !IsPaused(*table);
    }
  }

  Duration TimeToWait() const {
    const Timestamp now = Now();
    Timestamp wake = now + kPoll;
    for (const Intake& intake : intakes_) {
      if (intake.due_at() > now) wake = std::min(wake, intake.due_at());
    }
    return wake - now;
  }

  void Report(bool running) {
    for (Intake& intake : intakes_) has_news_ |= intake.TakeNews();
    const Duration since = Now() - record_.reported_at;
    if (running && since < (has_news_ ? spec_.tick : SourceRecord::kHeartbeat) &&
        record_.process == context_.process && !IsUrgent())
      return;
    has_news_ = false;
    std::map<std::string, Cursor> lowest;
    for (const Intake& intake : intakes_) {
      record_.tables[intake.spec().name] = intake.record();
      for (const auto& [name, cursor] : intake.state().cursors) {
        Cursor& known = lowest.try_emplace(name, cursor).first->second;
        known.next = std::min(known.next, cursor.next);
      }
      if (intake.has_committed() && intake.state().commit != 0) on_headway_();
    }
    record_.process = context_.process;
    record_.reported_at = running ? Now() : Timestamp();
    record_.error = source_->trouble();
    record_.stopped = false;
    file_.Save(record_);
    FaultPoint("source.acknowledge", spec_.name);
    source_->Acknowledge(lowest, /*last=*/!running);
    AnswerRequests();
  }

  // A table has begun, and only the record says where.
  bool IsUrgent() {
    const auto begun = std::ranges::count_if(
        intakes_, [](const Intake& intake) { return intake.state().has_begun; });
    return std::exchange(begun_, begun) != begun;
  }

  void AnswerRequests() {
    if (std::ranges::any_of(intakes_, [](const Intake& intake) {
          return intake.is_open() && !intake.has_committed();
        }))
      return;
    for (const std::string& id : std::exchange(reattaching_, {}))
      requests_.Reply(id, {.shards = std::ranges::count_if(intakes_, &Intake::has_skipped_gap)});
  }

  // Commits what has been read.
  void Drain(const std::stop_token& stop) {
    cancel_.request_stop();
    const auto is_idle = [this] {
      return std::ranges::none_of(readings_, &Reading::is_busy) &&
             std::ranges::all_of(intakes_, &Intake::is_settled);
    };
    while (!is_idle()) {
      for (Intake& intake : intakes_) intake.Step(/*hurry=*/true);
      tasks_.Serve(kPoll);
    }
    // A table that only `run --once` follows would otherwise never see its upkeep finish.
    if (context_.once && !renews_ && !stop.stop_requested()) {
      for (Intake& intake : intakes_) intake.Settle(stop);
    }
    Report(/*running=*/renews_ && !stop.stop_requested());
    if (!spec_.can_reread && intakes_.front().is_paused())
      throw Error(ErrorKind::kInput, "the table is paused, so the rest of stdin is not taken",
                  "Let it go on with `headwater resume`, and send that again.");
  }

  const IngestSpec& spec_;
  const SyncContext& context_;
  const std::function<void()>& on_headway_;
  SourceRecordFile file_;
  SourceRecord record_;
  RequestBox requests_;
  std::vector<std::string> reattaching_;

  std::stop_source cancel_;
  std::unique_ptr<MessageSource> source_;
  Tasks tasks_;
  std::deque<Intake> intakes_;
  std::deque<Reading> readings_;
  std::optional<ThreadPool> readers_;

  bool renews_ = false;
  bool has_news_ = true;
  int64_t begun_ = -1;
  size_t rounds_ = 0;
  Timestamp polled_at_ = Now();
};

}  // namespace

SourceSpec ForStandby(const IngestSpec& spec) {
  SourceSpec source{.name = spec.name, .tick = spec.tick};
  for (const IngestTable& table : spec.tables)
    source.tables.push_back({.name = table.name,
                             .catalog = table.catalog,
                             .selected = table.selected,
                             .writer = table.writer});
  return source;
}

std::vector<Error> IngestSource(const IngestSpec& spec, const SyncContext& context,
                                const std::function<void()>& on_headway,
                                const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    try {
      Session session(spec, context, on_headway);
      if (!session.Run(stop)) return session.Errors();
    } catch (const Error& error) {
      if (!spec.can_reread && error.kind() != ErrorKind::kCancelled && !StopsOneTable(error))
        throw Error(ErrorKind::kInput, error.what(),
                    error.remedy() + "\nWhat stdin gave since the last commit is not stored.");
      if (error.kind() != ErrorKind::kConflict ||
          !SourceRecordFile(context.store, context.warehouse, spec.name)
               .Load()
               .IsKeptByAnother(context.process))
        throw;
      if (context.once)
        throw Error(ErrorKind::kInput, "another process has taken the source over",
                    "Run one process for each source.");
      StandBy(ForStandby(spec), context, stop);
    }
  }
  return {};
}

}  // namespace headwater
