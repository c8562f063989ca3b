#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "model/change_stream.h"
#include "source/postgres/pgoutput.h"
#include "source/postgres/table_decoder.h"

namespace headwater::postgres {

// Turns pgoutput's messages into deliveries. A transaction's messages are set aside until it
// commits or outgrows `batch_bytes`, so that a delivery can be cut at any moment without cutting a
// small transaction. A message that is about no one table and cannot be understood throws an input
// error.
class LogDecoder {
 public:
  // No position before `start` is reported.
  LogDecoder(const std::vector<StreamedTable>& tables, const LogPosition& start,
             int64_t batch_bytes = 4 * kMiB);

  void Add(std::string_view message);

  // The server has sent every transaction that commits before `position`.
  void AddKeepalive(const LogPosition& position);

  // Whether enough is gathered. Call Take while this holds, before adding more.
  bool full() const {
    return whole_bytes_ >= batch_bytes_ || std::ssize(set_aside_) >= batch_bytes_;
  }

  // The whole transactions and the position reached, if there is news of either. Otherwise a piece,
  // if the open transaction is large.
  std::optional<Delivery> Take();

 private:
  struct Relation {
    std::vector<TableDecoder*> tables;
    bool described = false;
  };

  void Commit(const CommitMessage& commit);
  void Reach(const LogPosition& position);
  void DecodeSetAside();
  void Decode(std::string_view message);
  const std::vector<TableDecoder*>& Touch(uint32_t relation);
  std::vector<TableChanges> TakeTables();

  int64_t batch_bytes_;
  std::deque<TableDecoder> tables_;
  std::unordered_map<uint32_t, Relation> relations_;
  std::vector<std::shared_ptr<PartitionWitness>> witnesses_;

  std::optional<BeginMessage> open_;
  std::string set_aside_;  // Messages of the open transaction, each after its length.
  std::vector<TableDecoder*> touched_;
  uint32_t just_described_ = 0;  // The last relation described since the last change.

  int64_t whole_bytes_ = 0;
  LogPosition reached_;
  bool has_news_ = false;
  bool has_reached_ = false;
  Timestamp committed_at_;
};

}  // namespace headwater::postgres
