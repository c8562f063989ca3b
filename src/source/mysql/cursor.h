#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/units.h"
#include "client/mysql/gtid_set.h"
#include "model/position.h"
#include "model/source_reader.h"

namespace headwater::mysql {

// A byte of one server's binlog. Files are ordered by their numbers, and not by their names.
struct FilePlace {
  std::string stem;  // Of the files' names, such as "binlog".
  uint64_t file = 0;
  uint64_t offset = 0;

  // Throws an input error unless `file_name` ends in a number.
  static FilePlace Of(std::string_view file_name, uint64_t offset);
  std::string FileName() const;
  std::string ToString() const;
  uint64_t order() const;
};

struct Transaction {
  Gtid gtid;           // Its number is zero on a server that gives none.
  uint64_t start = 0;  // As FilePlace::order.
  Timestamp committed_at;
};

// A set of transactions: given by their GTIDs, or as all that begin before a place in the files. A
// method that takes another needs one of the same kind.
class Cursor {
 public:
  Cursor() = default;
  explicit Cursor(GtidSet gtids) : gtids_(std::move(gtids)) {}
  explicit Cursor(FilePlace place) : place_(std::move(place)) {}

  // "binlog.000012:4711" or a set of GTIDs. Throws an input error.
  static Cursor Parse(std::string_view text);
  std::string ToString() const;

  bool by_gtid() const { return !place_; }
  const GtidSet& gtids() const { return gtids_; }
  const FilePlace& place() const { return place_.value(); }

  bool Has(const Transaction& transaction) const;
  bool Has(const Cursor& other) const;
  bool AreSame(const Transaction& a, const Transaction& b) const;

  void Add(const Gtid& gtid) { gtids_.Add(gtid); }
  void MoveTo(const FilePlace& place) { place_ = place; }
  Cursor Before(const Transaction& last) const;
  Cursor Union(const Cursor& other) const;
  Cursor Intersection(const Cursor& other) const;

  // It rises with each transaction. GTIDs are counted, so every server of a history agrees on it.
  uint64_t offset() const { return place_ ? place_->order() : gtids_.size(); }

  // For the transaction that comes next, and a view that sees just those of this cursor.
  TransactionMark MarkOf(const Transaction& next) const;
  std::shared_ptr<const ReadView> ToView() const;

 private:
  GtidSet gtids_;
  std::optional<FilePlace> place_;
};

// What a LogPosition of MySQL's holds.
struct Bookmark {
  Cursor cursor;

  // A server that is restored from a backup gives the same GTIDs and places to other transactions.
  // So a stream begins with this one again, and compares its time.
  std::optional<Transaction> last;

  // Throws an input error.
  static Bookmark Of(const LogPosition& position);
  LogPosition ToPosition() const;

  Cursor StreamStart() const { return last ? cursor.Before(*last) : cursor; }
};

}  // namespace headwater::mysql
