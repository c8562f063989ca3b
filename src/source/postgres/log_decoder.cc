#include "source/postgres/log_decoder.h"

#include <format>
#include <utility>

namespace headwater::postgres {
namespace {

// What a transaction costs beside its changes, so that a run of empty ones fills a delivery too.
constexpr int64_t kTransactionBytes = 64;

void Expect(bool holds, const char* otherwise) {
  if (!holds) throw Error(ErrorKind::kInput, std::format("the log holds {}", otherwise));
}

}  // namespace

LogDecoder::LogDecoder(const std::vector<StreamedTable>& tables, const LogPosition& start,
                       int64_t batch_bytes)
    : batch_bytes_(batch_bytes), reached_(start) {
  for (const StreamedTable& streamed : tables) {
    relations_[streamed.table->oid].tables.push_back(&tables_.emplace_back(streamed));
    if (streamed.witness) witnesses_.push_back(streamed.witness);
  }
}

void LogDecoder::Add(std::string_view message) {
  const MessageType type = TypeOf(message);
  if (type == MessageType::kBegin) {
    Expect(!open_, "a transaction that begins inside another");
    open_ = ParseBegin(message);
    return;
  }
  Expect(open_.has_value(), "a message outside any transaction");
  if (type == MessageType::kCommit) return Commit(ParseCommit(message));
  AppendInteger(set_aside_, static_cast<uint32_t>(message.size()));
  set_aside_ += message;
}

void LogDecoder::AddKeepalive(const LogPosition& position) {
  if (!open_) Reach(position);
}

void LogDecoder::Commit(const CommitMessage& commit) {
  Expect(commit.commit == open_->commit && commit.end > commit.commit,
         "a commit that does not match its transaction");
  whole_bytes_ += std::ssize(set_aside_) + kTransactionBytes;
  DecodeSetAside();
  for (TableDecoder* table : touched_) table->Commit(*open_);
  touched_.clear();
  committed_at_ = open_->committed_at;
  open_.reset();
  has_news_ = true;
  Reach(commit.end);
}

void LogDecoder::Reach(const LogPosition& position) {
  if (position < reached_ || (position == reached_ && has_reached_)) return;
  reached_ = position;
  has_reached_ = true;
  has_news_ = true;
}

void LogDecoder::DecodeSetAside() {
  WireReader reader(set_aside_, "a transaction that was set aside");
  while (!reader.rest().empty()) Decode(reader.Bytes(reader.Read<uint32_t>()));
  set_aside_.clear();
  if (std::cmp_greater(set_aside_.capacity(), 4 * batch_bytes_)) set_aside_.shrink_to_fit();
}

void LogDecoder::Decode(std::string_view message) {
  switch (MessageType{message.front()}) {
    case MessageType::kRelation: {
      const RelationMessage described = ParseRelation(message);
      Relation& relation = relations_[described.oid];
      relation.described = true;
      for (TableDecoder* table : relation.tables) table->SetRelation(described);
      just_described_ = described.oid;
      break;
    }
    case MessageType::kInsert:
    case MessageType::kUpdate:
    case MessageType::kDelete: {
      // Before a partition's first row, the server describes the root and then the partition.
      const uint32_t partition = std::exchange(just_described_, 0);
      for (TableDecoder* table : Touch(RelationOf(message))) {
        table->AddRow(*open_, message, partition);
      }
      break;
    }
    case MessageType::kTruncate:
      just_described_ = 0;
      for (const uint32_t relation : ParseTruncate(message)) {
        for (TableDecoder* table : Touch(relation)) table->AddTruncate(*open_);
      }
      break;
    default:  // Origins and the names of types tell us nothing.
      break;
  }
}

// The tables that follow the relation. The caller gives each of them a change.
const std::vector<TableDecoder*>& LogDecoder::Touch(uint32_t relation) {
  const auto found = relations_.find(relation);
  Expect(found != relations_.end() && found->second.described,
         "a change to a relation that it has not described");
  for (TableDecoder* table : found->second.tables) {
    if (!table->touched()) touched_.push_back(table);
  }
  return found->second.tables;
}

std::optional<Delivery> LogDecoder::Take() {
  if (std::exchange(has_news_, false)) {
    whole_bytes_ = 0;
    for (const auto& witness : witnesses_) witness->NoteReached(reached_);
    return Delivery{.tables = TakeTables(), .reached = reached_, .committed_at = committed_at_};
  }
  if (!full()) return std::nullopt;
  DecodeSetAside();
  for (TableDecoder* table : touched_) table->Mark(*open_);
  Delivery piece{.tables = TakeTables(), .committed_at = committed_at_};
  if (piece.tables.empty()) return std::nullopt;
  return piece;
}

std::vector<TableChanges> LogDecoder::TakeTables() {
  std::vector<TableChanges> taken;
  for (TableDecoder& table : tables_) {
    if (std::optional<TableChanges> changes = table.Take()) taken.push_back(*std::move(changes));
  }
  return taken;
}

}  // namespace headwater::postgres
