#include "source/mysql/planner.h"

#include <algorithm>
#include <format>
#include <ranges>
#include <utility>

#include "source/mysql/describe.h"
#include "source/mysql/server_checks.h"
#include "source/table_request.h"

namespace headwater::mysql {
namespace {

std::vector<NamedColumn> NamedColumns(const Shape& shape) {
  std::vector<NamedColumn> named;
  named.reserve(shape.table.columns.size());
  for (const Column& column : shape.table.columns) named.push_back({column.id, column.name});
  return named;
}

bool PassesNameOn(const Shape& before, const Shape& now, const TableRequest& request) {
  std::vector<std::string> key;
  key.reserve(now.key.size());
  for (const int64_t id : now.key)
    key.push_back(std::ranges::find(now.table.columns, id, &Column::id)->name);
  return CheckNamedColumns(now.table.name.ToString(), NamedColumns(before), NamedColumns(now),
                           request, key);
}

}  // namespace

Planner::Plan Planner::Run(const TableRequest& request, const TableHistory& history) {
  Plan plan;
  FollowedTable& followed = plan.followed;
  Shape shape = history.shape.empty() ? Begin(request, history, followed)
                                      : Continue(request, history, followed);
  if (history.shape.empty() || history.afresh) followed.change.continuity = Continuity::kBroken;
  if (followed.change.continuity == Continuity::kBroken) shape.earlier.clear();
  followed.shape = shape.ToString();
  plan.table = PlanReads(server_, std::move(shape), request);
  followed.description = DescriptionOf(*plan.table);
  return plan;
}

// The catalog must not be older than a table's position.
void Planner::AwaitVisible(const Cursor& position) {
  if (server_.by_gtid && !frontier_.Visible().Has(position) && !frontier_.Written().Has(position))
    AwaitGtids(server_, position.gtids());
}

// It may show statements that `as_of` lacks. The stream then reports them, and nothing comes of it.
Shape Planner::Fresh(const TableRequest& request) {
  if (!visible_) visible_ = frontier_.Visible();
  Shape shape = DescribeShape(server_, request);
  shape.as_of = *visible_;
  return shape;
}

Shape Planner::Begin(const TableRequest& request, const TableHistory& history,
                     FollowedTable& followed) {
  if (history.start_at.empty()) return Fresh(request);
  const Cursor start = Cursor::Parse(history.start_at);
  if (start.by_gtid() != server_.by_gtid) {
    throw Error(ErrorKind::kConfig,
                std::format("start_at does not fit a server whose gtid_mode is {}",
                            server_.by_gtid ? "ON" : "not ON"),
                server_.by_gtid ? "Give a set of GTIDs."
                                : "Give a file and a place in it, as in binlog.000012:4711.");
  }
  const auto unfit = [](const std::string& cause) {
    return Error(ErrorKind::kConfig, "it cannot begin at start_at: " + cause,
                 "Correct start_at, or remove it to have the table copied.");
  };
  if (const auto gap = LogRange(server_).FindGap(start)) throw unfit(*gap);
  AwaitVisible(start);
  try {
    redefinitions_.Between(start, frontier_.Written(), {&request.table, 1});
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInput) throw;
    throw unfit(std::format("no transaction begins there, or {}", error.what()));
  }
  Traced traced = ReadSince(start, request, {});
  if (traced.statements.empty() && traced.upstream.empty()) {
    followed.start = Bookmark{start}.ToPosition();
  } else {
    followed.change.causes.push_back(request.table.ToString() +
                                     " was created or altered after start_at, so it is copied");
  }
  return std::move(traced.shape);
}

Shape Planner::Continue(const TableRequest& request, const TableHistory& history,
                        FollowedTable& followed) {
  const Shape before = Shape::Parse(history.shape);
  const Cursor position = Bookmark::Of(history.position).cursor;
  if (history.afresh && LogRange(server_).FindGap(position)) return Fresh(request);
  Traced now{DescribeShape(server_, request)};
  if (now.shape.table.name != before.table.name) {
    if (history.afresh) return Fresh(request);
    throw Error(ErrorKind::kInput,
                std::format("it is a copy of {}, and not of {}", before.table.name.ToString(),
                            request.table.ToString()));
  }
  AwaitVisible(position);
  now.shape.as_of = before.as_of;
  // A statement that leaves the catalog as it was is found once the stream comes to it.
  if (history.reshaped || history.afresh || !before.Shows(now.shape.table)) {
    try {
      now = ReadSince(position.Union(before.as_of), request, before.table.cascades);
    } catch (const Error& error) {
      if (!history.afresh || error.kind() != ErrorKind::kInput) throw;
      return Fresh(request);
    }
  }
  std::ranges::copy_if(before.earlier, std::back_inserter(now.shape.earlier),
                       [&](const Layout& layout) { return !position.Has(layout.until); });
  const ShapeChange change = Trace(before, now.statements, now.upstream, now.shape);
  followed.change = change;
  followed.same_table = change.same_table;
  if (change.same_table && PassesNameOn(before, now.shape, request))
    followed.change.continuity = std::max(change.continuity, Continuity::kNeedsCopy);
  return std::move(now.shape);
}

// The catalog is read again until no statement on the table falls into the moment of reading it.
Planner::Traced Planner::ReadSince(const Cursor& from, const TableRequest& request,
                                   std::vector<Cascade> cascades) {
  while (true) {
    const Cursor visible = frontier_.Visible();
    Traced traced{DescribeShape(server_, request)};
    const Cursor& written = traced.shape.as_of = frontier_.Written();
    const CatalogTable& table = traced.shape.table;
    std::ranges::copy(table.cascades, std::back_inserter(cascades));
    std::vector<TableName> parents;
    for (const Cascade& cascade : cascades) {
      if (cascade.parent != table.name) parents.push_back(cascade.parent);
    }
    traced.statements = redefinitions_.Between(from, written, {&table.name, 1});
    traced.upstream = redefinitions_.Between(from, written, parents);
    const auto is_shown = [&](const Redefinition& each) { return visible.Has(each.transaction); };
    if (std::ranges::all_of(traced.statements, is_shown) &&
        std::ranges::all_of(traced.upstream, is_shown))
      return traced;
  }
}

}  // namespace headwater::mysql
