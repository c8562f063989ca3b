#pragma once

#include <optional>
#include <stop_token>
#include <vector>

#include "source/mysql/dump.h"
#include "source/mysql/log_walker.h"
#include "source/mysql/shape_change.h"

namespace headwater::mysql {

// Reads ahead in the binlog for the statements that alter or replace tables. It keeps what it has
// found, and its connection, since many tables ask about the same stretch.
class Redefinitions {
 public:
  Redefinitions(Login login, Dialect dialect, std::stop_token stop)
      : login_(std::move(login)), dialect_(std::move(dialect)), stop_(std::move(stop)) {}

  // Those on any of the tables that `until` has and `from` has not, in order. Throws an input error
  // if that part of the log cannot be read.
  std::vector<Redefinition> Between(const Cursor& from, const Cursor& until,
                                    std::span<const TableName> tables);

  void Close();

 private:
  void ReadUntil(const Cursor& until);

  Login login_;
  Dialect dialect_;
  std::stop_token stop_;
  Cursor from_;
  std::optional<Dump> dump_;
  std::optional<LogWalker> walker_;
  std::vector<Redefinition> found_;
};

}  // namespace headwater::mysql
