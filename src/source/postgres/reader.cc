#include "source/postgres/reader.h"

#include <algorithm>
#include <charconv>
#include <format>
#include <optional>
#include <ranges>
#include <utility>

#include "client/postgres/connection.h"
#include "model/table_name.h"
#include "source/postgres/batch_builder.h"
#include "source/postgres/copy_decoder.h"
#include "source/postgres/visibility.h"

namespace headwater::postgres {
namespace {

// A statement takes at most 65,535 parameters, and a key has at most 32 columns.
constexpr int64_t kKeysPerQuery = 1000;

// A read is given up at this many times the bytes that were asked for.
constexpr int64_t kOverrunFactor = 4;

// It ends with the most rows that a page can hold: each takes a pointer and a header.
constexpr const char* kSessionSql =
    "set max_parallel_workers_per_gather = 0; set synchronize_seqscans = off;"
    "set enable_seqscan = off; select current_setting('block_size')::int / 28";

// With a row filter, an index could look cheaper than the range of pages.
constexpr std::string_view kScanPagesSql =
    "set local enable_indexscan = off; set local enable_bitmapscan = off";

// A part is "oid:filenode" of a table that has storage. `relation` is an expression for its oid.
std::string PartSql(std::string_view relation) {
  return std::format("{0}::oid || ':' || pg_relation_filenode({0})", relation);
}

uint32_t OidOfPart(std::string_view part) {
  uint32_t oid = 0;
  std::from_chars(part.data(), part.data() + part.size(), oid);
  return oid;
}

// The rows of a partitioned table are its partitions'. Those of a parent are not its children's.
std::string WholeTable(const SourceTable& table) {
  return (table.partitioned ? "" : "only ") + table.name;
}

std::string Regclass(const std::string& name) { return QuoteLiteral(name) + "::regclass"; }

std::string AndRowFilter(const SourceTable& table) {
  return table.row_filter.empty() ? "" : std::format(" and ({})", table.row_filter);
}

// Selects the rows with any of `count` keys, whose cells are the parameters.
std::string SelectKeysSql(const SourceTable& table, size_t count) {
  std::string match;
  for (const auto [place, index] : std::views::enumerate(table.schema.key)) {
    const SourceColumn& column = table.columns[index];
    match += std::format("{}t.{}{} operator({}.=) wanted.column{}", place == 0 ? "" : " and ",
                         QuoteIdentifier(column.name),
                         column.base_oid == column.declared_oid ? "" : "::" + column.base_name,
                         column.equality_schema, place + 1);
  }
  const size_t width = table.schema.key.size();
  std::string values;
  for (size_t at = 0; at < count * width; ++at) {
    values += std::format("{}${}", at == 0 ? "" : at % width == 0 ? "), (" : ", ", at + 1);
  }
  return std::format(
      "select {} from {} t where exists (select from (values ({})) wanted where {}){}",
      SelectList(table), WholeTable(table), values, match, AndRowFilter(table));
}

// One row is read whatever its size.
int64_t OverrunLimit(int64_t length, int64_t max_bytes) {
  return length == 1 ? INT64_MAX : kOverrunFactor * max_bytes;
}

int64_t AfterOverrun(int64_t length) { return std::max<int64_t>(1, length / (2 * kOverrunFactor)); }

// A range counts row slots through the pages, since one page can point to gigabytes of values.
class Reader : public SourceReader {
 public:
  Reader(Login login, SourceTables tables, std::stop_token stop,
         std::function<void(Connection&)> await_standby)
      : login_(std::move(login)),
        tables_(std::move(tables)),
        stop_(std::move(stop)),
        await_standby_(std::move(await_standby)) {}

  void AwaitRunningTransactions() override {
    Connected([&] { postgres::AwaitRunningTransactions(*connection_); });
  }

  LogPosition LogEnd() override {
    return Connected([&] { return ReachableLogEnd(*connection_); });
  }

  std::vector<CopyRange> PlanCopy(TableHandle table) override {
    return Connected([&] { return Plan(*Find(table)); });
  }

  std::optional<PrefixChunk> ReadRange(TableHandle table, const CopyRange& range,
                                       int64_t max_bytes) override {
    for (int64_t slots = SlotsToTry(range, max_bytes);; slots = AfterOverrun(slots)) {
      const int64_t limit = OverrunLimit(slots, max_bytes);
      SlotsRead read = Connected([&] { return ReadSlots(Find(table), range, slots, limit); });
      if (read.bytes <= limit && !read.chunk) return std::nullopt;
      measured_ = {.part = range.part, .bytes_per_unit = read.bytes / slots};
      if (read.chunk) return PrefixChunk{*std::move(read.chunk), slots};
    }
  }

  PrefixChunk ReadKeys(TableHandle table, std::span<const std::string> source_keys,
                       int64_t max_bytes) override {
    for (int64_t count = std::min(std::ssize(source_keys), kKeysPerQuery);;
         count = AfterOverrun(count)) {
      std::optional<Chunk> chunk = Connected([&] {
        return ReadByKey(Find(table), source_keys.first(count), OverrunLimit(count, max_bytes));
      });
      if (chunk) return {*std::move(chunk), count};
    }
  }

 private:
  // Has no chunk if the storage was rewritten, or if `bytes` passed the limit.
  struct SlotsRead {
    std::optional<Chunk> chunk;
    int64_t bytes = 0;
  };

  const std::shared_ptr<const SourceTable>& Find(TableHandle table) const {
    return tables_.at(std::to_underlying(table));
  }

  // The lock comes before the snapshot, to which a table that was rewritten since would look empty.
  // The last statement selects the snapshot, the end of the log and `check`.
  std::string BeginReadSql(std::string_view target, std::string_view check) const {
    return std::format(
        "begin isolation level repeatable read read only; lock table {} in access share mode;"
        "select pg_current_snapshot(), {}, {};",
        target, await_standby_ ? "null" : kLogEndSql, check);
  }

  const char* EndReadSql() const {
    return await_standby_ ? "commit" : "commit; select pg_current_wal_flush_lsn()";
  }

  // A failure may leave a transaction or a COPY half done. Dropping the connection ends both.
  template <typename Work>
  std::invoke_result_t<Work> Connected(const Work& work) {
    try {
      if (!connection_) {
        slots_per_page_ = connection_.emplace(login_, stop_).Execute(kSessionSql).Int(0, 0);
      }
      return work();
    } catch (...) {
      connection_.reset();
      throw;
    }
  }

  // Compressed values can make rows far larger than their storage, which the last read has shown.
  int64_t SlotsToTry(const CopyRange& range, int64_t max_bytes) const {
    const int64_t measured = measured_.part == range.part ? measured_.bytes_per_unit : 0;
    const int64_t fitting = max_bytes / std::max({range.bytes_per_unit, measured, int64_t{1}});
    const int64_t slots = range.end - range.begin;
    return slots / 2 <= fitting ? slots : std::max<int64_t>(1, fitting);
  }

  std::string Ctid(int64_t slot) const {
    return std::format("'({},{})'", slot / slots_per_page_, slot % slots_per_page_ + 1);
  }

  std::vector<CopyRange> Plan(const SourceTable& table) {
    // The lock keeps each size together with its filenode.
    BeginRead(table);
    const Result parts = connection_->Execute(std::format(
        R"(select {1}, pg_relation_size(oid) / current_setting('block_size')::int,
                  pg_relation_size(oid) + coalesce(pg_relation_size(nullif(reltoastrelid, 0)), 0)
           from pg_class
           where relkind = 'r' and oid = any ({0}::oid || array(
             select relid::oid from pg_partition_tree({0})))
           order by oid)",
        table.oid, PartSql("oid")));
    connection_->Execute("commit");
    std::vector<CopyRange> ranges;
    for (int row = 0; row < parts.rows(); ++row) {
      if (const int64_t slots = parts.Int(row, 1) * slots_per_page_; slots > 0) {
        ranges.push_back({parts.Text(row, 0), 0, slots, parts.Int(row, 2) / slots});
      }
    }
    return ranges;
  }

  // Starts a read of the whole table.
  Result BeginRead(const SourceTable& table) {
    Result start =
        connection_->Execute(BeginReadSql(WholeTable(table), Regclass(table.name) + "::oid"));
    if (start.Int(0, 2) != table.oid) {
      throw Error(ErrorKind::kInput, table.name + " was replaced by another table");
    }
    return start;
  }

  // `start` is the result of BeginReadSql, and `end` that of EndReadSql.
  Chunk FinishChunk(BatchBuilder& rows, const Result& start, const Result& end) {
    Chunk chunk{.rows = rows.Finish(), .nulled = rows.TakeNulledCounts()};
    if (await_standby_) return chunk;
    chunk.view = ParseSnapshot(start.View(0, 0));
    chunk.end = ParseLogPosition(start.View(0, 1));
    FlushSoon(*connection_, chunk.end, ParseLogPosition(end.View(0, 0)));
    return chunk;
  }

  // Empty if the part is a partition that is gone.
  std::string NameOfPart(const SourceTable& table, const std::string& part) {
    if (!table.partitioned) return table.name;
    const Result found = connection_->Query("select oid::regclass from pg_class where oid = $1",
                                            {{std::to_string(OidOfPart(part))}});
    return found.rows() == 0 ? "" : found.Text(0, 0);
  }

  SlotsRead ReadSlots(const std::shared_ptr<const SourceTable>& table, const CopyRange& range,
                      int64_t slots, int64_t limit) {
    if (await_standby_) await_standby_(*connection_);
    const std::string name = NameOfPart(*table, range.part);
    if (name.empty()) return {};
    const std::string is_same_part =
        std::format("{} = {}", PartSql(Regclass(name)), QuoteLiteral(range.part));
    connection_->Send(
        std::format("{} {}; copy (select {} from only {} where {} and ctid >= {} and ctid < {}{}) "
                    "to stdout (format binary); {}",
                    BeginReadSql("only " + name, is_same_part), kScanPagesSql, SelectList(*table),
                    name, is_same_part, Ctid(range.begin), Ctid(range.begin + slots),
                    AndRowFilter(*table), EndReadSql()));
    Result start;
    while (!connection_->copying()) {
      Result result = connection_->NextResult().value();
      if (result.rows() > 0) start = std::move(result);
    }

    BatchBuilder rows = TakeBuilder(table);
    CopyDecoder decoder(*table, rows);
    const int64_t bytes = ReceiveCopy(decoder, limit);
    if (bytes > limit) {
      connection_.reset();
      return {.bytes = bytes};
    }
    const Result end = connection_->LastResult();
    decoder.Finish();
    if (!start.Bool(0, 2)) return {};
    Chunk chunk = FinishChunk(rows, start, end);
    spare_builder_.emplace(std::move(rows));
    return {std::move(chunk), bytes};
  }

  // One that made the last chunk knows how large its buffers get, and so need not grow them.
  BatchBuilder TakeBuilder(const std::shared_ptr<const SourceTable>& table) {
    std::optional<BatchBuilder> spare = std::exchange(spare_builder_, std::nullopt);
    return spare && &spare->table() == table.get() ? *std::move(spare) : BatchBuilder(table);
  }

  // Returns the bytes received, early if they pass `limit`.
  int64_t ReceiveCopy(CopyDecoder& decoder, int64_t limit) {
    int64_t bytes = 0;
    while (connection_->copying() && bytes <= limit) {
      if (const std::optional<std::string_view> message = connection_->TakeCopyData()) {
        decoder.Add(*message);
        bytes += std::ssize(*message);
      } else if (connection_->copying()) {
        connection_->AwaitInput();
        connection_->ReadInput();
      }
    }
    return bytes;
  }

  // Nothing if the rows pass `limit` bytes.
  std::optional<Chunk> ReadByKey(const std::shared_ptr<const SourceTable>& table,
                                 std::span<const std::string> source_keys, int64_t limit) {
    const std::vector<int>& key = table->schema.key;
    BatchBuilder rows(table);
    std::vector<Cell> cells(table->columns.size());
    std::vector<Parameter> parameters;
    for (const std::string& source_key : source_keys) {
      const std::vector<Cell> key_cells = ParseSourceKey(source_key, key.size());
      for (const auto& [column, cell] : std::views::zip(key, key_cells)) {
        cells[column] = cell;
        parameters.push_back({std::string(cell.bytes), table->columns[column].base_oid,
                              cell.kind == Cell::Kind::kText ? Format::kText : Format::kBinary});
      }
      rows.Append(Op::kDelete, cells);
    }

    const Result start = BeginRead(*table);
    connection_->SendForRows(SelectKeysSql(*table, source_keys.size()), parameters);
    if (ReceiveRows(SelectedKinds(*table), rows, limit) > limit) {
      connection_.reset();
      return std::nullopt;
    }
    return FinishChunk(rows, start, connection_->Execute(EndReadSql()));
  }

  // Returns the bytes received, early if they pass `limit`.
  int64_t ReceiveRows(std::span<const Cell::Kind> kinds, BatchBuilder& rows, int64_t limit) {
    int64_t bytes = 0;
    std::vector<Cell> cells(kinds.size());
    while (bytes <= limit) {
      const std::optional<Result> row = connection_->NextResult();
      if (!row) break;
      if (row->rows() == 0) continue;
      for (int at = 0; at < std::ssize(cells); ++at) {
        cells[at] = row->IsNull(0, at) ? Cell{} : Cell{kinds[at], row->View(0, at)};
        bytes += std::ssize(cells[at].bytes);
      }
      rows.Append(Op::kUpsert, cells);
    }
    return bytes;
  }

  Login login_;
  SourceTables tables_;
  std::stop_token stop_;
  std::function<void(Connection&)> await_standby_;
  std::optional<Connection> connection_;
  int64_t slots_per_page_ = 0;
  CopyRange measured_;
  std::optional<BatchBuilder> spare_builder_;  // Holds no rows.
};

}  // namespace

std::unique_ptr<SourceReader> MakeReader(Login login, SourceTables tables, std::stop_token stop,
                                         std::function<void(Connection&)> await_standby) {
  return std::make_unique<Reader>(std::move(login), std::move(tables), std::move(stop),
                                  std::move(await_standby));
}

}  // namespace headwater::postgres
