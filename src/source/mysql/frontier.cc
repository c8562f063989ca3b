#include "source/mysql/frontier.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <format>
#include <utility>

namespace headwater::mysql {

using namespace std::chrono_literals;

Cursor Frontier::ReadEnd() {
  if (server_.by_gtid) return Cursor(server_.ReadGtids("gtid_executed"));
  const std::vector<std::string> status = server_.ReadLogStatus();
  return Cursor(FilePlace::Of(status[0], std::stoull(status[1])));
}

Cursor Frontier::Visible() {
  Barrier barrier{ReadEnd(), Clock::now()};
  if (!server_.by_gtid) Await([&] { return Passes(barrier); });
  return std::move(barrier.place);
}

Cursor Frontier::Written() {
  if (server_.by_gtid) {
    GtidSet running = server_.ReadGtids("gtid_owned");
    Await([&] {
      if (!running.empty())
        running = running.Without(running.Without(server_.ReadGtids("gtid_owned")));
      return running.empty();
    });
  }
  return ReadEnd();
}

Frontier::Glance Frontier::Peek() {
  const Cursor end = ReadEnd();
  if (server_.by_gtid) return {end, end};
  if (!barrier_) barrier_ = {end, Clock::now()};
  if (Passes(*barrier_)) passed_ = std::exchange(barrier_, std::nullopt)->place;
  return {passed_, end};
}

// A session has passed once it is seen doing anything else, or in a statement that began later.
bool Frontier::Passes(Barrier& barrier) {
  const int64_t seconds = (Clock::now() - barrier.since) / 1s;
  std::set<int64_t> left;
  server_.connection.ForEachRow(
      std::format(
          "select id from information_schema.processlist where time not between 0 and {} and "
          "(state in ('waiting for handler commit', 'query end') or state like 'Waiting for "
          "semi-sync%')",
          seconds - 2),
      [&](const Row& row) {
        if (!barrier.sessions || barrier.sessions->contains(row.Int(0))) left.insert(row.Int(0));
      });
  barrier.sessions = std::move(left);
  return barrier.sessions->empty();
}

void Frontier::Await(const std::function<bool()>& has_happened) {
  constexpr Duration kLongestPause = 100ms;
  const Clock::time_point notable_at = Clock::now() + 2s;
  bool is_noted = false;
  for (Duration pause = 200us; !has_happened(); pause = std::min(pause * 5 / 4, kLongestPause)) {
    if (Clock::now() > notable_at && !std::exchange(is_noted, true))
      spdlog::info("a read of {} is waiting for a commit to finish there", server_.login.Address());
    server_.connection.Sleep(pause);
  }
}

}  // namespace headwater::mysql
