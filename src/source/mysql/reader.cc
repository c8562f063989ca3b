#include "source/mysql/reader.h"

#include <algorithm>
#include <format>
#include <ranges>
#include <utility>

#include "source/mysql/batch_builder.h"
#include "source/mysql/frontier.h"
#include "source/mysql/key_ranges.h"
#include "source/mysql/server_checks.h"

namespace headwater::mysql {
namespace {

constexpr int64_t kKeysPerQuery = 1000;
constexpr int64_t kBytesPerCell = 8;

// A read is given up at this many times the bytes that were asked for.
constexpr int64_t kOverrunFactor = 2;

class Reader : public SourceReader {
 public:
  Reader(const Server& source, std::optional<Login> replica, SourceTables tables)
      : login_(source.login),
        instance_(source.instance),
        replica_login_(std::move(replica)),
        tables_(std::move(tables)),
        stop_(source.stop) {}

  void AwaitRunningTransactions() override {
    Connected(nullptr, [&] {
      Frontier(server()).Written();
      return Frontier(server()).Visible();
    });
  }

  LogPosition LogEnd() override {
    return Connected(nullptr, [&] { return LogPosition(Frontier(server()).Written().offset()); });
  }

  std::vector<CopyRange> PlanCopy(TableHandle handle) override {
    const SourceTable& table = *Find(handle);
    return Connected(&table, [&] { return PlanRanges(server().connection, table); });
  }

  std::optional<PrefixChunk> ReadRange(TableHandle handle, const CopyRange& range,
                                       int64_t max_bytes) override {
    const SourceTable& table = *Find(handle);
    if (!StillFits(range, table)) return std::nullopt;
    return Connected(&table, [&] {
      KeyBounds bounds = KeyBounds::Parse(range.keys);
      BatchBuilder& rows = BuilderFor(handle);
      const int64_t limit =
          std::max<int64_t>(1, max_bytes / row_bytes_.value_or(range.bytes_per_unit));
      const Cursor visible = Frontier(server()).Visible();
      const std::string sql = SelectRangeSql(table, bounds, limit);
      bounds.after.resize(table.order.size());
      if (replica_login_) AwaitGtids(replica(), visible.gtids());
      const int64_t bytes =
          Select(replica_login_ ? replica_ : server_, sql, max_bytes, &bounds.after);
      // A source that is a replica too may be the one that is behind.
      if (replica_login_ && server().ReadReceived())
        AwaitGtids(server(), replica().ReadGtids("gtid_executed"));
      const int64_t count = rows.size();
      if (count > 0) row_bytes_ = bytes / count;
      const bool has_more = count == limit || IsOverrun(bytes, max_bytes);
      return PrefixChunk{Finish(visible), count, has_more ? bounds.ToString() : ""};
    });
  }

  PrefixChunk ReadKeys(TableHandle handle, std::span<const std::string> source_keys,
                       int64_t max_bytes) override {
    const SourceTable& table = *Find(handle);
    return Connected(&table, [&] {
      for (int64_t count = std::min(std::ssize(source_keys), kKeysPerQuery);;
           count = std::max<int64_t>(1, count / 4)) {
        const auto keys = source_keys.first(count) | std::views::transform(ParseKey) |
                          std::ranges::to<std::vector>();
        AppendDeletes(BuilderFor(handle), keys);
        const Cursor visible = Frontier(server()).Visible();
        const int64_t bytes = Select(server_, SelectKeysSql(table, keys), max_bytes, nullptr);
        if (count == 1 || !IsOverrun(bytes, max_bytes)) return PrefixChunk{Finish(visible), count};
        rows_.reset();
      }
    });
  }

 private:
  static bool IsOverrun(int64_t bytes, int64_t max_bytes) {
    return bytes > kOverrunFactor * max_bytes;
  }

  const std::shared_ptr<const SourceTable>& Find(TableHandle table) const {
    return tables_.at(std::to_underlying(table));
  }

  Server& server() {
    if (!server_) server_ = std::make_unique<Server>(login_, stop_);
    if (server_->instance == instance_) return *server_;
    throw Error(ErrorKind::kTransient,
                std::format("{} now leads to another server than the one whose binlog is read",
                            login_.Address()),
                "Give a url that leads to one server at a time, and not a balancer's.");
  }

  Server& replica() {
    if (!replica_) {
      replica_ = std::make_unique<Server>(*replica_login_, stop_);
      CheckReplica(server(), *replica_);
    }
    return *replica_;
  }

  // A failure may leave a result half read. Dropping the connection ends it.
  template <typename Work>
  std::invoke_result_t<Work> Connected(const SourceTable* table, const Work& work) {
    try {
      return work();
    } catch (...) {
      if (table != nullptr) table->is_suspect = true;
      server_.reset();
      replica_.reset();
      rows_.reset();
      throw;
    }
  }

  // One that made the last chunk knows how large its buffers get, and so need not grow them.
  BatchBuilder& BuilderFor(TableHandle handle) {
    if (!rows_ || &rows_->table() != Find(handle).get()) {
      rows_.emplace(Find(handle));
      row_bytes_.reset();
    }
    return *rows_;
  }

  static void AppendDeletes(BatchBuilder& rows, std::span<const KeyValues> keys) {
    for (const KeyValues& key : keys) {
      std::vector<Cell> cells(rows.table().columns.size());
      for (const auto& [column, value] : std::views::zip(rows.table().schema.key, key))
        cells[column] = {Cell::Kind::kText, value};
      rows.Append(Op::kDelete, cells);
    }
  }

  // Appends rows and returns their bytes. It ends early, and drops the connection, at an overrun.
  int64_t Select(std::unique_ptr<Server>& from, const std::string& sql, int64_t max_bytes,
                 KeyValues* last_key) {
    const SourceTable& table = rows_->table();
    std::vector<Cell> cells(table.columns.size());
    int64_t bytes = 0;
    const bool is_whole = from->connection.ReadRows(sql, [&](const Row& row) {
      for (size_t at = 0; at < cells.size(); ++at) {
        cells[at] = {row.IsNull(at) ? Cell::Kind::kNull : Cell::Kind::kText, row.View(at)};
        bytes += std::ssize(cells[at].bytes) + kBytesPerCell;
      }
      rows_->Append(Op::kUpsert, cells);
      for (size_t at = 0; last_key != nullptr && at < last_key->size(); ++at)
        (*last_key)[at] = cells[table.order[at].column].bytes;
      return !IsOverrun(bytes, max_bytes);
    });
    if (!is_whole) from.reset();
    return bytes;
  }

  Chunk Finish(const Cursor& visible) {
    return {.rows = rows_->Finish(),
            .view = visible.ToView(),
            .end = LogPosition(Frontier(server()).Written().offset()),
            .nulled = rows_->TakeNulledCounts()};
  }

  Login login_;
  std::string instance_;
  std::optional<Login> replica_login_;
  SourceTables tables_;
  std::stop_token stop_;
  std::unique_ptr<Server> server_;
  std::unique_ptr<Server> replica_;
  std::optional<BatchBuilder> rows_;  // It holds none between reads.
  std::optional<int64_t> row_bytes_;  // As the last read of its table found.
};

}  // namespace

std::unique_ptr<SourceReader> MakeReader(const Server& source, std::optional<Login> replica,
                                         SourceTables tables) {
  return std::make_unique<Reader>(source, std::move(replica), std::move(tables));
}

}  // namespace headwater::mysql
