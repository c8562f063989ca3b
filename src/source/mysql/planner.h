#pragma once

#include <memory>
#include <optional>

#include "model/source.h"
#include "source/mysql/frontier.h"
#include "source/mysql/redefinitions.h"
#include "source/mysql/source_table.h"

namespace headwater::mysql {

// Decides how a table is to be read from where it was left. It changes nothing.
class Planner {
 public:
  struct Plan {
    std::shared_ptr<const SourceTable> table;
    FollowedTable followed;  // But for its handle.
  };

  // The server must outlive it.
  explicit Planner(Server& server)
      : server_(server),
        frontier_(server),
        redefinitions_(server.login, server.MakeDialect(), server.stop) {}

  Plan Run(const TableRequest& request, const TableHistory& history);

  // Lets go of what it keeps for further tables.
  void Close() { redefinitions_.Close(); }

 private:
  // A shape, and the statements that led to it.
  struct Traced {
    Shape shape;
    std::vector<Redefinition> statements;
    std::vector<Redefinition> upstream;
  };

  Shape Begin(const TableRequest& request, const TableHistory& history, FollowedTable& followed);
  Shape Continue(const TableRequest& request, const TableHistory& history, FollowedTable& followed);
  void AwaitVisible(const Cursor& position);
  Shape Fresh(const TableRequest& request);
  Traced ReadSince(const Cursor& from, const TableRequest& request, std::vector<Cascade> cascades);

  Server& server_;
  Frontier frontier_;
  Redefinitions redefinitions_;
  std::optional<Cursor> visible_;  // Before the first table was described.
};

}  // namespace headwater::mysql
