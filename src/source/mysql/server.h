#pragma once

#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "client/mysql/connection.h"
#include "model/source.h"
#include "source/mysql/cursor.h"
#include "source/mysql/log_walker.h"

namespace headwater::mysql {

// A connection to a server, and what stays the same about that while it runs.
struct Server {
  Server(const Login& where, const std::stop_token& stop);

  // Connects to the first of one history's servers that has all that the others have. Failing that
  // it takes one that may be written to, and then the one that has the most. Throws only if none
  // can be reached.
  static std::unique_ptr<Server> Choose(std::span<const Login> logins, const std::stop_token& stop);

  Dialect MakeDialect() const;

  // Those of a global variable. gtid_owned has those that have yet to finish committing.
  GtidSet ReadGtids(std::string_view variable);

  // The row that tells where the binlog ends, and which schemas it keeps and leaves out.
  std::vector<std::string> ReadLogStatus();

  // Nothing unless it is a replica. Otherwise the GTIDs that it has received, and is applying.
  std::optional<GtidSet> ReadReceived();

  Login login;
  std::stop_token stop;
  Connection connection;
  std::string uuid;
  std::string instance;
  bool by_gtid = false;
  bool folds_names = false;
  bool logs_cascades = false;
  bool stands_in = false;  // It was chosen while another could not be reached.
};

// What a server's binlog holds at one moment.
class LogRange {
 public:
  explicit LogRange(Server& server);

  const Cursor& end() const { return end_; }
  LogExtent ToExtent() const;

  // Why a table cannot go on from there, if it cannot.
  std::optional<std::string> FindGap(const Cursor& cursor) const;

 private:
  std::string uuid_;
  std::string instance_;
  Cursor end_;
  GtidSet purged_;
  GtidSet coming_;             // Received or committing.
  bool may_catch_up_ = false;  // It is a replica, and its primary may be back soon.
  std::map<uint64_t, uint64_t> file_sizes_;
};

}  // namespace headwater::mysql
