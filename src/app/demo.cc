#include <arrow/api.h>
#include <spdlog/spdlog.h>

#include <chrono>
#include <format>
#include <future>

#include "api/pipeline.h"
#include "api/read.h"
#include "api/status.h"
#include "app/commands.h"
#include "app/console.h"
#include "app/demo_server.h"
#include "app/stop_signals.h"
#include "base/temporary_folder.h"
#include "client/postgres/connection.h"
#include "store/object_store.h"

namespace headwater::app {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int64_t kLoadedRows = 100'000;

constexpr const char* kCreate = R"(
  create table public.orders (
    id bigint generated always as identity primary key,
    customer uuid not null default gen_random_uuid(),
    status text not null default 'new',
    total numeric(10, 2) default random() * 500,
    tags text[] default array['web'],
    updated_at timestamptz not null default clock_timestamp()))";

constexpr const char* kLoad = "insert into public.orders select from generate_series(1, $1)";

// One transaction of edits. It returns how many rows it changed.
constexpr const char* kEdit = R"(
  with picked as (
    select n, 1 + floor(random() * (select max(id) from public.orders))::bigint as id
    from generate_series(1, 85) n),
  updated as (
    update public.orders
    set status = (array['paid', 'packed', 'shipped'])[1 + floor(random() * 3)],
        total = total + 1, tags = array['web', status], updated_at = clock_timestamp()
    where id = any (array(select id from picked where n <= 80)) returning 1),
  deleted as (
    delete from public.orders
    where id = any (array(select id from picked where n > 80)) returning 1),
  inserted as (insert into public.orders select from generate_series(1, 15) returning 1)
  select count(*) from (table updated union all table deleted union all table inserted) changed)";

// Every row as one text, which Postgres and DuckDB print alike.
std::string EveryRow(std::string_view table) {
  return std::format(
      "select concat_ws('|', id, customer, status, total, array_to_string(tags, ','), updated_at) "
      "from {} order by id",
      table);
}

Config DemoConfig(const std::filesystem::path& folder, const std::string& url) {
  Config config{.warehouse = LocalLocation(folder / "lake"), .cache_dir = folder / "cache"};
  config.sources.push_back(
      {.name = "shop",
       .hosts = {{kDefaultName, postgres::SourceOptions{.login = {url},
                                                        .slot = "headwater_shop",
                                                        .publication = "headwater_shop"}}}});
  config.tables.push_back({.name = {"raw", "orders"},
                           .source = "shop",
                           .source_table = TablePattern({"public", "orders"}),
                           .commit_interval = config.commit_interval});
  return config;
}

// The pipeline, on a thread of its own for as long as this lives.
class BackgroundRun {
 public:
  explicit BackgroundRun(const Config& config)
      : errors_(std::async(std::launch::async,
                           [this, &config] { return api::Run(config, {}, stop_.get_token()); })) {}
  ~BackgroundRun() { stop_.request_stop(); }

  bool EndsWithin(Duration wait) const {
    return errors_.wait_for(wait) == std::future_status::ready;
  }

  // Whether it ran without an error.
  bool Finish() {
    stop_.request_stop();
    return errors_.get().empty();
  }

 private:
  std::stop_source stop_;
  std::future<std::vector<Error>> errors_;
};

void ThrowIfStopped(const std::stop_token& stop) {
  if (stop.stop_requested()) throw Error(ErrorKind::kCancelled, "interrupted");
}

// Returns whether the pipeline kept running.
bool ReplicateUnderEdits(const Config& config, postgres::Connection& database, int seconds,
                         const std::stop_token& stop) {
  constexpr std::string_view kLine = "{:>6}  {:>9}  {:<7}  {:>12}  {:>6}\n";
  Print(std::format(kLine, "time", "edits", "state", "rows in lake", "lag"));
  BackgroundRun run(config);
  const Clock::time_point start = Clock::now();
  int64_t edits = 0;
  for (int second = 1; second <= seconds; ++second) {
    while (Clock::now() < start + second * 1s) {
      ThrowIfStopped(stop);
      edits += database.Execute(kEdit).Int(0, 0);
      if (run.EndsWithin(20ms)) return run.Finish();
    }
    const TableStatus status = api::Status(config).front().status;
    Print(std::format(kLine, std::format("{}s", second), FormatCount(edits), status.state,
                      FormatCount(status.rows), status.lag ? FormatDuration(*status.lag) : "-"));
  }
  return run.Finish();
}

int Compare(const Config& config, postgres::Connection& database) {
  const postgres::Result source = database.Execute(EveryRow("public.orders"));
  const QueryResult lake = api::Query(config, EveryRow("raw.orders")).result;
  int rows = 0;
  int equal = 0;
  while (const auto batch = lake.next()) {
    for (const auto row : static_cast<const arrow::StringArray&>(*batch->column(0))) {
      if (rows < source.rows() && row == source.View(rows, 0)) ++equal;
      ++rows;
    }
  }
  if (equal != rows || rows != source.rows()) {
    throw Error(ErrorKind::kBug,
                std::format("the lake differs from Postgres: it has {} rows of {}, and {} match",
                            FormatCount(rows), FormatCount(source.rows()), FormatCount(equal)),
                "This is a bug in Headwater. Please report it.");
  }
  Print(std::format("Compared every column of {} rows: the lake and Postgres are equal.\n",
                    FormatCount(rows)));
  return kSuccess;
}

int Demonstrate(int seconds, const std::stop_token& stop) {
  const DemoServer server(stop);
  Print(std::format("Started a throwaway Postgres on 127.0.0.1:{}.\n", server.port()));
  postgres::Connection database({server.url()}, stop);
  database.Execute(kCreate);
  database.Query(kLoad, {{std::to_string(kLoadedRows)}});
  Print(std::format(
      "Loaded {} rows into public.orders.\n"
      "Replicating it to the Iceberg table raw.orders, under inserts, updates and deletes.\n\n",
      FormatCount(kLoadedRows)));

  const TemporaryFolder folder;
  const Config config = DemoConfig(folder.path(), server.url());
  if (!ReplicateUnderEdits(config, database, seconds, stop)) return kFailure;
  Print("\nStopped the edits. Catching up.\n");
  if (!api::Run(config, {.once = true}, stop).empty()) return kFailure;
  ThrowIfStopped(stop);
  return Compare(config, database);
}

}  // namespace

int DemoCommand(int seconds) {
  const StopSignals signals;
  spdlog::set_level(spdlog::level::warn);
  try {
    return Demonstrate(seconds, signals.token());
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kCancelled) throw;
    Say("Interrupted. The server and its files are gone.\n");
    return kSuccess;
  }
}

}  // namespace headwater::app
