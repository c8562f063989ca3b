#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "codec/message_decoder.h"
#include "model/message_source.h"
#include "table/writer.h"

namespace headwater {

// Drops an event if the table has one with the same values whose time is this near.
struct Dedupe {
  std::vector<std::string> by;
  Duration within{};
};

// How a table tells up to when it is complete.
struct Timing {
  Duration lateness{};
  std::optional<Duration> idle_after;  // How long a silent partition holds the watermark.
};

// A lake table that takes the messages of Kafka or of files.
struct IngestTable {
  std::string name;
  std::shared_ptr<iceberg::Catalog> catalog;
  std::shared_ptr<iceberg::Catalog> rejects;
  bool selected = true;

  Subscription subscription;  // As for a table that has not begun.
  DecodeRules decode;
  TableRules rules;
  std::vector<std::string> partition_by;
  Timing timing;
  std::optional<Dedupe> dedupe;
  std::optional<Duration> retain;
  Duration commit_interval{};
  WriterOptions writer;

  // Set if an export is to be loaded first. The subscription lacks only its pattern.
  std::function<std::unique_ptr<MessageReader>(Subscription, const std::stop_token&)> open_export;
};

struct IngestSpec {
  std::string name;
  std::function<std::unique_ptr<MessageSource>(const std::stop_token&)> connect;
  std::vector<IngestTable> tables;
  Duration tick{};         // Its shortest commit interval, up to a second.
  bool can_reread = true;  // What is read and not committed is otherwise lost.
};

}  // namespace headwater
