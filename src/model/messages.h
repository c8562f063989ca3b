#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/units.h"
#include "model/schema.h"

// What Kafka and files deliver: records that are yet to be decoded.
namespace headwater {

inline constexpr int64_t kMaxRecordBytes = 32 * kMiB;

// Of a record that is too large, this much is kept for the rejects table.
inline constexpr int64_t kKeptOfOversized = kMiB;

enum class MessageFormat {
  kJson,
  kCsv,
  kParquet,
  kAvro,
  kYson,
  kDebeziumJson,
  kDebeziumAvro,
  kRaw
};

struct FormatOptions {
  bool is_debezium() const {
    return format == MessageFormat::kDebeziumJson || format == MessageFormat::kDebeziumAvro;
  }
  bool is_avro() const {
    return format == MessageFormat::kAvro || format == MessageFormat::kDebeziumAvro;
  }

  MessageFormat format = MessageFormat::kJson;
  char delimiter = ',';
  std::vector<std::string> header;  // The columns of CSV that has no header of its own.
};

struct Message {
  struct Extent {
    uint32_t begin = 0;
    int32_t size = -1;  // Negative for null.
  };

  int64_t offset = 0;   // In a file, how many records come before it.
  int64_t line = 0;     // Zero where there are no lines.
  int64_t millis = -1;  // Kafka's timestamp, if it has one.
  Extent key;
  Extent value;
  Extent headers;  // Names and values in turn, as Avro writes bytes.
};

// Messages that follow one another in a partition or a file.
struct Messages {
  // A parser may read this far past `bytes`, within its capacity.
  static constexpr size_t kPadding = 64;

  std::optional<std::string_view> operator[](Message::Extent extent) const {
    if (extent.size < 0) return std::nullopt;
    return std::string_view(bytes.data() + extent.begin, extent.size);
  }

  Message::Extent Keep(std::string_view more) {
    const size_t begin = bytes.size();
    if (const size_t needed = begin + more.size() + kPadding; needed > bytes.capacity())
      bytes.reserve(needed);
    bytes += more;
    return {static_cast<uint32_t>(begin), static_cast<int32_t>(more.size())};
  }

  std::string bytes;
  std::vector<Message> list;
  std::map<int64_t, Error> faults;  // By offset: those that are known to be unreadable.
  std::vector<std::string> header;  // CSV's columns, or the one schema of an Avro file.

  // Parquet's messages have no bytes. Each is the row at its own place in `list`.
  Schema schema;
  std::shared_ptr<arrow::RecordBatch> rows;
};

inline Error OversizedRecord() {
  return {ErrorKind::kInput, "it is larger than " + FormatBytes(kMaxRecordBytes),
          "Split it, or look for a missing line break, quote or bracket."};
}

// Where a table stands in a partition, or in a file that it has begun.
struct Cursor {
  int64_t next = 0;
  std::string identity;  // Tells the topic or the file from a later one of the same name.

  bool operator==(const Cursor& other) const = default;
};

// What one table is to take of one partition or file.
struct Portion {
  // Names its cursor.
  std::string Name() const {
    return partition < 0 ? origin : origin + "/" + std::to_string(partition);
  }

  int64_t bytes() const;  // That it keeps in memory.

  std::string origin;  // The topic or the file.
  int partition = -1;
  std::shared_ptr<const Messages> store;
  std::span<const Message> messages;  // Of `store`. There may be none.
  Cursor reached;
  bool can_be_resumed = true;

  std::optional<Timestamp> drained_at;  // The partition had no more at this time.
  std::optional<int64_t> taken_bytes;   // The file is done with for good, and had this size.
  std::optional<Error> fault;           // What is wrong with the rest of the file.
};

}  // namespace headwater
