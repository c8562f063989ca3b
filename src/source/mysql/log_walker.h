#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "source/mysql/cursor.h"
#include "source/mysql/events.h"
#include "source/mysql/payload_reader.h"
#include "source/mysql/statement.h"

namespace headwater::mysql {

// How one server's statements are to be read.
struct Dialect {
  bool folds_names = false;

  // Gives UTF-8 for text in the character set of a collation. Unset, all text is taken for that.
  std::function<std::string(int collation, std::string_view text)> to_utf8;
};

// Goes through the events that a server sends: it checks them, unpacks them, finds where each
// transaction begins and ends, and keeps the cursor. Damage, and any event that is not known to be
// harmless, throws an input error.
class LogWalker {
 public:
  struct Step {
    enum class Kind {
      kBegin,  // Of `transaction()`. More may follow with a better guess of its `bytes`.
      kTableMap,
      kRows,
      kStatement,  // See `statement()`.
      kPrepare,    // The transaction's rows may yet be rolled back. Its kEnd follows.
      kEnd,        // The cursor has passed the transaction.
    };

    Kind kind = Kind::kBegin;
    Event event;
    uint64_t bytes = 0;
  };

  LogWalker(Cursor start, Dialect dialect)
      : cursor_(std::move(start)), dialect_(std::move(dialect)) {}

  // Takes an event once Next has given nothing. Its bytes must stay until Next does so again.
  void Put(std::string_view bytes);
  std::optional<Step> Next();

  const Cursor& cursor() const { return cursor_; }
  bool is_inside() const { return inside_; }
  const Transaction& transaction() const { return transaction_; }
  const Statement& statement() const { return statement_; }

  // Where the last event begins, for people.
  std::string Place() const;

 private:
  void Verify(std::string_view bytes, Event& event);
  void Advance(const Event& event);
  std::optional<Step> Interpret(const Event& event);
  std::optional<Step> Begin(const Event& event);
  std::optional<Step> ReadStatement(const Event& event);
  Step End();

  Cursor cursor_;
  Dialect dialect_;
  bool has_checksums_ = true;  // We ask for one on the event that comes before any says so.
  FilePlace start_;
  FilePlace end_;  // Of the last event.
  std::optional<Event> pending_;
  PayloadReader payload_;

  bool inside_ = false;
  bool has_begun_ = false;  // With BEGIN. Otherwise the transaction is one statement.
  bool ends_next_ = false;
  Transaction transaction_;
  Statement statement_;
};

}  // namespace headwater::mysql
