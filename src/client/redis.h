#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/units.h"

struct redisContext;

namespace headwater::redis {

// The password is a secret: never show it.
struct Login {
  // Reads redis://user:password@host:port/database. Throws a config error that quotes nothing of
  // it.
  static Login Parse(const std::string& url);

  std::string host;
  int port = 0;
  std::string user;
  std::string password;
  std::string database;
};

struct Reply {
  std::optional<std::string> text;  // Of a string or a number.
  std::vector<Reply> items;
};

using Command = std::vector<std::string>;

// A session with Redis or Valkey, used by one thread. After an error it is of no more use.
class Connection {
 public:
  // A server that is silent for `timeout` counts as lost.
  Connection(const Login& login, Duration timeout);

  // Sends them all before it reads the first reply.
  std::vector<Reply> Run(std::span<const Command> commands);
  Reply Run(const Command& command) { return Run({&command, 1}).front(); }

 private:
  void Check() const;

  std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
};

}  // namespace headwater::redis
