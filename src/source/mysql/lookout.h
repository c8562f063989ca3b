#pragma once

#include <future>
#include <span>
#include <stop_token>
#include <string>

#include "source/mysql/server.h"

namespace headwater::mysql {

// After a planned switchover the old primary stays up, read-only, and its binlog merely falls
// silent. This asks the other servers when that happens, in the background.
class Lookout {
 public:
  // They must outlive it.
  explicit Lookout(std::span<const Login> servers) : servers_(servers) {}
  ~Lookout() { cancel_.request_stop(); }

  // Call it often, with what the server in use has committed. Throws a transient error once another
  // has gone on without it.
  void Check(Server& server, const GtidSet& committed);

 private:
  std::span<const Login> servers_;
  GtidSet committed_;
  Timestamp quiet_since_ = Now();
  std::stop_source cancel_;
  std::future<std::string> successor_;  // Its address, or empty.
};

}  // namespace headwater::mysql
