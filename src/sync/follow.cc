#include "sync/follow.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <deque>
#include <format>
#include <ranges>
#include <utility>

#include "base/faults.h"
#include "sync/host.h"
#include "sync/mirror_set.h"
#include "sync/progress_report.h"
#include "sync/request_desk.h"
#include "sync/tasks.h"

namespace headwater {
namespace {

using std::chrono::milliseconds;

// How soon the loop sees a stop request, or room that another source has made in the budget.
constexpr Duration kPoll = milliseconds(50);

// How long the hosts that have answered wait for the others at the start, and at the end.
constexpr Duration kWaitForHosts = std::chrono::seconds(3);

void Log(MirrorEvents::Weight weight, const std::string& text) {
  constexpr std::array kLevels = {spdlog::level::debug, spdlog::level::info, spdlog::level::warn};
  spdlog::log(kLevels.at(std::to_underlying(weight)), "{}", text);
}

// One stretch of following a source. Its state belongs to the thread that calls Run; the hosts and
// the writers wait on others, and answer through the tasks.
class Session {
 public:
  Session(const SourceSpec& spec, const SyncContext& context,
          const std::function<void()>& on_headway)
      : spec_(spec), context_(context), on_headway_(on_headway), progress_(context.on_progress) {
    for (const HostSpec& host : spec.hosts) hosts_.emplace_back(host, spec, context, tasks_);
  }

  ~Session() {
    for (Host& host : hosts_) host.Close(drained_);
    tasks_.Wait();
  }

  // Says whether it ended because a paused table is to go on, which takes a new session.
  bool Run(const std::stop_token& stop) {
    if (!Start(stop)) return false;
    while (!stop.stop_requested() && !resumed_) {
      Poll();
      desk_->Step();
      StepHosts();
      StartReads();
      Retire();
      if (Finished()) break;
      StartJobs();
      progress_.Show(mirrors_->all(), /*last=*/false);
      if (ReportIsDue()) Report(/*running=*/true);
      tasks_.Serve(TimeToWait());
    }
    Drain(stop);
    return resumed_ && !stop.stop_requested();
  }

  std::vector<Error> Errors() {
    std::vector<Error> errors;
    if (!mirrors_) return errors;
    for (const Host& host : hosts_) {
      if (host.has_given_up()) errors.push_back(*host.error());
    }
    for (const Mirror& mirror : mirrors_->all()) {
      std::ranges::move(mirror.Errors(), std::back_inserter(errors));
      if (context_.once && mirror.active() && mirror.members().empty() && errors.empty()) {
        errors.emplace_back(ErrorKind::kConfig,
                            std::format("{}: {} matches no table", mirror.spec().name,
                                        mirror.spec().from.ToString()),
                            "Correct `table` in the config. Upper and lower case differ.");
        events_.on_stop(errors.back());
      }
    }
    return errors;
  }

 private:
  // The warehouse is read only once a host has shown that no other process is at work.
  bool Start(const std::stop_token& stop) {
    const Timestamp deadline = Now() + kWaitForHosts;
    const auto has_answered = [](const Host& host) { return host.is_connected() || host.error(); };
    for (StepHosts(); !std::ranges::any_of(hosts_, &Host::is_connected) ||
                      (!std::ranges::all_of(hosts_, has_answered) && Now() < deadline);
         StepHosts()) {
      if (stop.stop_requested()) return false;
      tasks_.Serve(kPoll);
    }
    for (const Host& host : hosts_) {
      if (!host.error() || host.error()->kind() != ErrorKind::kConflict) continue;
      if (SourceRecordFile(context_.store, context_.warehouse, spec_.name)
              .Load()
              .IsKeptByAnother(context_.process))
        throw Error(*host.error());
    }
    mirrors_.emplace(spec_, context_, events_);
    desk_.emplace(spec_, context_, *mirrors_, hosts_);
    return true;
  }

  void StepHosts() {
    if (std::ranges::all_of(hosts_, [](const Host& host) { return host.error().has_value(); })) {
      const auto passing =
          std::ranges::find_if(hosts_, [](const Host& host) { return MayPass(*host.error()); });
      throw Error(*(passing != hosts_.end() ? *passing : hosts_.front()).error());
    }
    for (Host& host : hosts_) {
      if (host.is_connected()) CheckDistinct(host);
    }
    for (Host& host : hosts_) {
      host.Step(mirrors_ ? &*mirrors_ : nullptr);
      report_wanted_ |= host.TakeNews();
    }
  }

  void CheckDistinct(const Host& host) const {
    for (const Host& other : hosts_) {
      if (&other != &host && other.log() && other.log()->instance == host.log()->instance)
        throw SameDatabase(host.name(), other.name());
    }
  }

  // Requests and resumptions come through the warehouse.
  void Poll() {
    if (Now() < polled_at_ + spec_.tick) return;
    polled_at_ = Now();
    desk_->Poll();
    resumed_ = !context_.once && std::ranges::any_of(mirrors_->all(), [](Mirror& mirror) {
      return mirror.paused() && mirror.IsResumed();
    });
    report_wanted_ = true;
  }

  // Hosts take turns at being first.
  void StartReads() {
    size_t reads = 0;
    for (const Host& host : hosts_) reads += host.outstanding_reads();
    const size_t most = HostReads::MaxForSource(spec_);
    const size_t first = ++rounds_;
    for (size_t at = 0; at < hosts_.size(); ++at)
      reads += hosts_[(first + at) % hosts_.size()].StartReads(most - std::min(most, reads));
  }

  // A table that one host has dropped may be one that another has not yet noticed.
  void Retire() {
    if (!std::ranges::all_of(hosts_, [](auto& host) { return host.is_settled() && !host.error(); }))
      return;
    const Duration patience = context_.once ? Duration() : 2 * Host::SurveyInterval(spec_.tick);
    for (Mirror& mirror : mirrors_->all()) {
      if (mirror.HasShardsToRetire(patience)) mirror.Retire();
    }
  }

  bool Finished() {
    // Each table is asked, since a shard that has once caught up need not hurry again.
    const bool done =
        context_.once
            ? std::ranges::count_if(mirrors_->all(), &Mirror::HasCaughtUp) ==
                  std::ssize(mirrors_->all())
            : spec_.families.empty() && std::ranges::none_of(mirrors_->all(), &Mirror::MayGoOn);
    return done && desk_->idle() && std::ranges::all_of(hosts_, &Host::is_settled);
  }

  void StartJobs() {
    const bool checking = std::ranges::any_of(hosts_, &Host::is_checking);
    for (Mirror& mirror : mirrors_->all()) {
      const bool hurry = draining_ || (context_.once && mirror.HasReadAll());
      if (!mirror.HasJob(hurry, checking)) continue;
      ++running_jobs_;
      tasks_.Spawn(context_.pool, mirror.StartJob(hurry),
                   [this, &mirror](std::future<WriteResult> outcome) {
                     --running_jobs_;
                     report_wanted_ = true;
                     With(mirror, [&] {
                       WriteResult result = outcome.get();
                       if (result.committed) on_headway_();
                       mirror.FinishJob(std::move(result));
                     });
                   });
    }
  }

  // An error that is the table's own stops it. Others pass through.
  static void With(Mirror& mirror, const std::function<void()>& step) {
    try {
      step();
    } catch (const Error& error) {
      if (!StopsOneTable(error)) throw;
      mirror.Fail(error);
    }
  }

  Duration TimeToWait() {
    const Timestamp now = Now();
    Timestamp wake = std::min(now + kPoll, NextBoundary(now, spec_.tick));
    for (const Mirror& mirror : mirrors_->all()) {
      if (const std::optional<Timestamp> due = mirror.due_at(); due > now)
        wake = std::min(wake, *due);
    }
    return wake - now;
  }

  // Hosts that are checked together and tables that commit together are reported together.
  bool ReportIsDue() const {
    return report_wanted_ &&
           ((running_jobs_ == 0 && std::ranges::none_of(hosts_, &Host::is_checking)) ||
            Now() >= reported_at_ + 2 * spec_.tick);
  }

  void Report(bool running) {
    report_wanted_ = false;
    reported_at_ = Now();
    for (const Host& host : hosts_) mirrors_->SetHostRecord(host.name(), host.ToRecord());
    mirrors_->Report(running);
    for (Host& host : hosts_) {
      if (const std::optional<LogPosition> position = host.Releasable()) {
        FaultPoint("source.acknowledge", spec_.name);
        host.Acknowledge(*position);
      }
    }
  }

  // Commits what is whole, acknowledges it, and lets go of the hosts.
  void Drain(const std::stop_token& stop) {
    tasks_.Serve(Duration::zero());
    const Timestamp deadline = Now() + kWaitForHosts;
    for (Host& host : hosts_) host.Drain();
    while (std::ranges::any_of(hosts_, &Host::is_checking) && Now() < deadline) tasks_.Serve(kPoll);
    draining_ = true;
    for (StartJobs(); running_jobs_ > 0; StartJobs()) tasks_.Serve(kPoll);
    progress_.Show(mirrors_->all(), /*last=*/true);
    // A table that only `run --once` follows would otherwise never see its upkeep finish.
    if (context_.once && !stop.stop_requested()) {
      for (Mirror& mirror : mirrors_->all()) With(mirror, [&] { mirror.Settle(stop); });
    }
    Report(/*running=*/false);
    drained_ = true;
  }

  const SourceSpec& spec_;
  const SyncContext& context_;
  const std::function<void()>& on_headway_;
  const MirrorEvents events_{
      .on_decision = Log,
      .on_stop = [](const Error& error) { spdlog::error("{}", error.Describe()); },
      .relink =
          [this](const std::string& name) {
            if (const auto host = std::ranges::find(hosts_, name, &Host::name);
                host != hosts_.end())
              host->Relink();
          }};
  std::optional<MirrorSet> mirrors_;
  Tasks tasks_;
  std::deque<Host> hosts_;
  std::optional<RequestDesk> desk_;
  ProgressReport progress_;

  bool resumed_ = false;
  bool draining_ = false;
  bool drained_ = false;
  bool report_wanted_ = false;
  int running_jobs_ = 0;
  size_t rounds_ = 0;
  Timestamp polled_at_;
  Timestamp reported_at_;
};

}  // namespace

std::vector<Error> FollowSource(const SourceSpec& spec, const SyncContext& context,
                                const std::function<void()>& on_headway,
                                const std::stop_token& stop) {
  while (true) {
    Session session(spec, context, on_headway);
    if (!session.Run(stop)) return session.Errors();
    spdlog::info("{}: a table is resumed", spec.name);
  }
}

void RecordSourceError(const std::string& source, const SyncContext& context, const Error& error) {
  try {
    SourceRecordFile file(context.store, context.warehouse, source);
    SourceRecord record = file.Load();
    if (record.IsKeptByAnother(context.process)) return;
    record.process = context.process;
    record.reported_at = {};
    record.error = error;
    record.stopped = !MayPass(error);
    file.Save(record);
  } catch (const Error& failure) {
    spdlog::debug("{}: could not record the error: {}", source, failure.what());
  }
}

}  // namespace headwater
