#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "model/messages.h"
#include "model/source.h"

namespace headwater {

// Stands for a file that a table has taken. These are stored.
struct TakenFile {
  static TakenFile Of(std::string_view location, int64_t bytes = 0);

  std::pair<uint64_t, uint64_t> hash;
  int64_t bytes = 0;
};

// What a table reads, and where it stands.
struct Subscription {
  std::vector<std::string> patterns;  // Of topics, or the one of files.
  FormatOptions format;

  // Where a table that has not begun does so in a topic: zero for the earliest message, and
  // Timestamp::max() for the next that comes.
  Timestamp start_at;
  bool has_begun = false;
  bool needs_all_since_start = false;  // It is a gap if the topic may no longer reach back so far.

  std::map<std::string, Cursor> cursors;
  std::vector<TakenFile> taken;
  bool accepts_gaps = false;  // It goes on from what is there, and does not fail.
};

// What a reader has for one table.
struct Parcel {
  int64_t bytes() const;

  size_t table = 0;  // Among the subscriptions.
  std::vector<Portion> portions;

  // What is still to come may be of any age, as in the files of one listing.
  bool is_unordered = false;
  std::optional<Timestamp> drained_at;  // There were no more files at this time.

  bool is_sample = false;  // It only tells the columns.
  bool skips_gap = false;
  bool ended = false;            // Nothing follows.
  std::optional<Error> failure;  // After the portions, the table cannot go on.
};

// Reads for one table or several. One thread at a time uses it.
class MessageReader {
 public:
  virtual ~MessageReader() = default;

  // About `max_bytes` of messages at most. It waits only a moment for them, and may have none.
  virtual std::vector<Parcel> Next(int64_t max_bytes) = 0;

  // Those that it reads for.
  virtual std::vector<size_t> tables() const = 0;

  // When Next is worth calling again.
  virtual Timestamp due_at() const { return {}; }
};

// Kafka, or files. Thread-safe. Its readers do not outlive it, and every wait ends with kCancelled
// once the stop token that it was made with is set.
class MessageSource {
 public:
  virtual ~MessageSource() = default;

  // Each subscription gets one of the readers. With `once`, they end after what is there now.
  virtual std::vector<std::unique_ptr<MessageReader>> Open(std::vector<Subscription> subscriptions,
                                                           bool once) = 0;

  // Tells whoever watches how far all the tables have durably come. It does not fail, and waits a
  // moment only for the `last`.
  virtual void Acknowledge(const std::map<std::string, Cursor>& /*cursors*/, bool /*last*/) {}

  // What keeps it from knowing whether there is more, if anything.
  virtual std::optional<Error> trouble() const { return std::nullopt; }

  // For `doctor`. Changes nothing. Throws if the source cannot be reached.
  virtual Finding Diagnose(const Subscription& subscription) = 0;
};

}  // namespace headwater
