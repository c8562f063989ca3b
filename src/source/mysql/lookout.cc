#include "source/mysql/lookout.h"

#include <format>

#include "base/thread_pool.h"

namespace headwater::mysql {
namespace {

constexpr Duration kQuiet = std::chrono::seconds(3);

std::string FindSuccessor(std::span<const Login> servers, const std::string& instance,
                          const GtidSet& committed, const std::stop_token& stop) {
  const std::unique_ptr<Server> best = Server::Choose(servers, stop);
  return best->instance == instance || committed.Has(best->ReadGtids("gtid_executed"))
             ? ""
             : best->login.Address();
}

}  // namespace

void Lookout::Check(Server& server, const GtidSet& committed) {
  if (servers_.size() == 1) return;
  if (committed != committed_) {
    committed_ = committed;
    quiet_since_ = Now();
  }
  const bool is_quiet = Now() >= quiet_since_ + kQuiet;
  if (IsReady(successor_)) {
    quiet_since_ = Now();
    if (const std::string successor = successor_.get(); is_quiet && !successor.empty()) {
      throw Error(ErrorKind::kTransient,
                  std::format("{} is read-only, and {} has transactions that it lacks",
                              server.login.Address(), successor));
    }
  } else if (is_quiet && !successor_.valid()) {
    if (server.connection.Value("select @@read_only") == "0") {
      quiet_since_ = Now();
    } else {
      successor_ = std::async(std::launch::async, FindSuccessor, servers_, server.instance,
                              committed, cancel_.get_token());
    }
  }
}

}  // namespace headwater::mysql
