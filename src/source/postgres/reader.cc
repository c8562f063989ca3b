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
constexpr size_t kKeysPerQuery = 1000;

// A read is given up at this many times the bytes that were asked for.
constexpr int64_t kOverrunFactor = 4;

constexpr const char* kSessionSql =
    "set max_parallel_workers_per_gather = 0; set synchronize_seqscans = off;"
    "set enable_seqscan = off";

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

// The lock comes before the snapshot, to which a table that was rewritten since would look empty.
// The last statement selects the snapshot, the end of the log and `check`.
std::string BeginReadSql(std::string_view target, std::string_view check) {
  return std::format(
      "begin isolation level repeatable read read only; lock table {} in access share mode;"
      "select pg_current_snapshot(), {}, {};",
      target, kLogEndSql, check);
}

constexpr const char* kEndReadSql = "commit; select pg_current_wal_flush_lsn()";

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

void AppendResult(const Result& result, const SourceTable& table, BatchBuilder& rows) {
  const std::vector<Cell::Kind> kinds = SelectedKinds(table);
  std::vector<Cell> cells(kinds.size());
  for (int row = 0; row < result.rows(); ++row) {
    for (int at = 0; at < std::ssize(cells); ++at) {
      cells[at] = result.IsNull(row, at) ? Cell{} : Cell{kinds[at], result.View(row, at)};
    }
    rows.Append(Op::kUpsert, cells);
  }
}

class Reader : public SourceReader {
 public:
  Reader(std::string url, std::vector<std::shared_ptr<const SourceTable>> tables,
         std::stop_token stop)
      : url_(std::move(url)), tables_(std::move(tables)), stop_(std::move(stop)) {}

  void AwaitRunningTransactions() override {
    Connected([&] { postgres::AwaitRunningTransactions(*connection_); });
  }

  std::vector<CopyRange> PlanCopy(TableHandle table) override {
    return Connected([&] { return Plan(*Find(table)); });
  }

  std::optional<RangeChunk> ReadRange(TableHandle table, const CopyRange& range,
                                      int64_t max_bytes) override {
    int64_t pages = PagesToTry(range, max_bytes);
    while (true) {
      const int64_t limit = pages == 1 ? INT64_MAX : kOverrunFactor * max_bytes;
      PagesRead read = Connected([&] { return ReadPages(Find(table), range, pages, limit); });
      if (read.bytes <= limit && !read.chunk) return std::nullopt;
      measured_ = {.part = range.part, .bytes_per_unit = read.bytes / pages};
      if (read.chunk) return RangeChunk{*std::move(read.chunk), range.begin + pages};
      pages = std::max<int64_t>(1, pages / (2 * kOverrunFactor));
    }
  }

  Chunk ReadKeys(TableHandle table, std::span<const std::string> source_keys) override {
    return Connected([&] { return ReadByKey(Find(table), source_keys); });
  }

 private:
  // Has no chunk if the storage was rewritten, or if `bytes` passed the limit.
  struct PagesRead {
    std::optional<Chunk> chunk;
    int64_t bytes = 0;
  };

  const std::shared_ptr<const SourceTable>& Find(TableHandle table) const {
    return tables_.at(std::to_underlying(table));
  }

  // A failure may leave a transaction or a COPY half done. Dropping the connection ends both.
  template <typename Work>
  std::invoke_result_t<Work> Connected(const Work& work) {
    try {
      if (!connection_) connection_.emplace(url_, stop_).Execute(kSessionSql);
      return work();
    } catch (...) {
      connection_.reset();
      throw;
    }
  }

  // Compressed values can make rows far larger than their storage, which the last read has shown.
  int64_t PagesToTry(const CopyRange& range, int64_t max_bytes) const {
    const int64_t measured = measured_.part == range.part ? measured_.bytes_per_unit : 0;
    const int64_t fitting = max_bytes / std::max({range.bytes_per_unit, measured, int64_t{1}});
    const int64_t pages = range.end - range.begin;
    return pages / 2 <= fitting ? pages : std::max<int64_t>(1, fitting);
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
      if (const int64_t pages = parts.Int(row, 1); pages > 0) {
        ranges.push_back({parts.Text(row, 0), 0, pages, parts.Int(row, 2) / pages});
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

  // `start` is the result of BeginReadSql, and `end` that of kEndReadSql.
  Chunk FinishChunk(BatchBuilder& rows, const Result& start, const Result& end) {
    Chunk chunk{.rows = rows.Finish(),
                .view = ParseSnapshot(start.View(0, 0)),
                .end = ParseLogPosition(start.View(0, 1)),
                .nulled = rows.TakeNulledCounts()};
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

  PagesRead ReadPages(const std::shared_ptr<const SourceTable>& table, const CopyRange& range,
                      int64_t pages, int64_t limit) {
    const std::string name = NameOfPart(*table, range.part);
    if (name.empty()) return {};
    const std::string is_same_part =
        std::format("{} = {}", PartSql(Regclass(name)), QuoteLiteral(range.part));
    connection_->Send(std::format(
        "{} {}; copy (select {} from only {} where {} and ctid >= '({},0)' and ctid < '({},0)'{}) "
        "to stdout (format binary); {}",
        BeginReadSql("only " + name, is_same_part), kScanPagesSql, SelectList(*table), name,
        is_same_part, range.begin, range.begin + pages, AndRowFilter(*table), kEndReadSql));
    Result start;
    while (!connection_->copying()) {
      Result result = connection_->NextResult().value();
      if (result.rows() > 0) start = std::move(result);
    }

    BatchBuilder rows(table);
    CopyDecoder decoder(*table, rows);
    const int64_t bytes = ReceiveCopy(decoder, limit);
    if (bytes > limit) {
      connection_.reset();
      return {.bytes = bytes};
    }
    const Result end = connection_->LastResult();
    decoder.Finish();
    if (!start.Bool(0, 2)) return {};
    return {FinishChunk(rows, start, end), bytes};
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

  Chunk ReadByKey(const std::shared_ptr<const SourceTable>& table,
                  std::span<const std::string> source_keys) {
    const std::vector<int>& key = table->schema.key;
    BatchBuilder rows(table);
    std::vector<Cell> cells(table->columns.size());
    std::vector<std::vector<Parameter>> queries;
    for (const std::string& source_key : source_keys) {
      if (rows.size() % kKeysPerQuery == 0) queries.emplace_back();
      const std::vector<Cell> key_cells = ParseSourceKey(source_key, key.size());
      for (const auto& [column, cell] : std::views::zip(key, key_cells)) {
        cells[column] = cell;
        queries.back().push_back(
            {std::string(cell.bytes), table->columns[column].base_oid,
             cell.kind == Cell::Kind::kText ? Format::kText : Format::kBinary});
      }
      rows.Append(Op::kDelete, cells);
    }

    const Result start = BeginRead(*table);
    for (const std::vector<Parameter>& parameters : queries) {
      const std::string sql = SelectKeysSql(*table, parameters.size() / key.size());
      AppendResult(connection_->Query(sql, parameters, Format::kBinary), *table, rows);
    }
    return FinishChunk(rows, start, connection_->Execute(kEndReadSql));
  }

  std::string url_;
  std::vector<std::shared_ptr<const SourceTable>> tables_;
  std::stop_token stop_;
  std::optional<Connection> connection_;
  CopyRange measured_;
};

}  // namespace

std::unique_ptr<SourceReader> MakeReader(std::string url,
                                         std::vector<std::shared_ptr<const SourceTable>> tables,
                                         std::stop_token stop) {
  return std::make_unique<Reader>(std::move(url), std::move(tables), std::move(stop));
}

}  // namespace headwater::postgres
