#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/change_stream.h"
#include "source/mysql/log_walker.h"
#include "source/mysql/table_decoder.h"

namespace headwater::mysql {

struct StreamPlan {
  std::vector<StreamedTable> tables;
  Cursor start;  // It has no transaction that a table needs to see.
  Dialect dialect;
  std::set<Indirection> indirections;  // Folded, if names are.
  int64_t batch_bytes = 4 * kMiB;
};

// Turns the binlog's events into deliveries. The binlog holds only what has committed, so rows are
// decoded as they come. Damage that is about no one table throws an input error; call Abandon then.
class LogDecoder {
 public:
  explicit LogDecoder(StreamPlan plan);

  // Takes an event once Step has returned false. Its bytes must stay until Step does so again.
  void Put(std::string_view event);

  // Decodes a little more of it. Take a delivery whenever one is full after that.
  bool Step();
  bool full() const { return is_urgent_ || bytes_ >= plan_.batch_bytes; }

  // A delivery that was taken now would be a piece.
  bool is_midway() const { return !touched_.empty() || is_out_of_order_; }
  std::optional<Delivery> Take();

  // Fails the tables that need the log where it is. Returns where the others can go on from, if any
  // is left, and then takes the events from there on.
  std::optional<Cursor> Abandon(const Error& damage);

 private:
  // The tables that an event about one of the source's bears on.
  struct Audience {
    std::vector<TableDecoder*> followers;
    std::vector<std::pair<TableDecoder*, const Cascade*>> children;
  };

  struct Mapped {
    std::string body;
    const Audience* audience = nullptr;
  };

  // The tables that are at one position, until the stream has passed it.
  struct Leaders {
    const Bookmark* position = nullptr;
    std::vector<TableDecoder*> tables;
    bool is_confirmed = false;
  };

  void Restart(Cursor start);
  void Begin(uint64_t bytes);
  void Confirm(Leaders& leaders);
  void Map(const Event& map);
  void AddRows(const Event& rows);
  void AddStatement(const Statement& statement);
  void Prepare();
  void AddEffect(const Effect& effect, const Audience& audience);
  void End();
  bool Touch(TableDecoder& table);
  void Fail(TableDecoder& table, const std::string& cause, const std::string& remedy = {});
  void FailForStatement(TableDecoder& table);
  void MarkTouched();

  StreamPlan plan_;
  std::deque<TableDecoder> tables_;
  std::map<TableName, Audience> audiences_;
  std::optional<LogWalker> walker_;
  std::unordered_map<uint64_t, Mapped> maps_;
  std::map<std::string, Leaders> leaders_;

  // Another server may have transactions in another order. If one that some table lacks comes
  // before one that it has, no position holds for all tables until the stream has passed them all.
  bool is_out_of_order_ = false;

  // The XA transactions that are prepared, and known to change no table that is still followed.
  std::set<std::string> harmless_;

  TransactionMark mark_;
  std::set<TableDecoder*> touched_;  // By the open transaction.
  std::optional<Transaction> last_;
  std::optional<uint64_t> delivered_;  // The cursor's offset then.
  int64_t bytes_ = 0;
  bool has_heard_ = false;
  bool is_urgent_ = false;
  bool is_in_pieces_ = false;
};

}  // namespace headwater::mysql
