#pragma once

#include <stop_token>
#include <string_view>

#include "client/mysql/connection.h"
#include "source/mysql/cursor.h"

namespace headwater::mysql {

// A connection on which the server sends its binlog, from after `start` and without end.
class Dump {
 public:
  Dump(const Login& login, const Cursor& start, const std::stop_token& stop);

  // Whether an event begins to come within `limit`. Throws if the server has long been silent.
  bool Await(Duration limit);

  // The next event, valid until the next call. Throws an input error if the server cannot read it.
  std::string_view Read();

 private:
  Connection connection_;
  Duration silence_{};
};

}  // namespace headwater::mysql
