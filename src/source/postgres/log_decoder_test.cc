#include "source/postgres/log_decoder.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "source/postgres/test_table.h"

namespace headwater::postgres {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

using Messages = std::vector<std::string>;
using Columns = std::vector<RelationMessage::Column>;

// Cells are text, except for these two.
using Tuple = std::vector<std::string>;
constexpr const char* kNull = "<null>";
constexpr const char* kUnchanged = "<unchanged>";

const RelationMessage::Column kId = {"id", true, kInt4Oid};
const RelationMessage::Column kValue = {"v", false, kTextOid};

template <typename... Integers>
std::string Message(char type, Integers... integers) {
  std::string message(1, type);
  (AppendInteger(message, integers), ...);
  return message;
}

std::string Encode(char tag, const Tuple& tuple) {
  std::string bytes = Message(tag, static_cast<uint16_t>(tuple.size()));
  for (const std::string& cell : tuple) {
    bytes += cell == kNull        ? "n"
             : cell == kUnchanged ? "u"
                                  : Message('t', static_cast<uint32_t>(cell.size())) + cell;
  }
  return bytes;
}

// A transaction's id is its position, and its commit record takes 8 bytes.
std::string Begin(uint64_t at) { return Message('B', at, int64_t{0}, static_cast<uint32_t>(at)); }
std::string Commit(uint64_t at) { return Message('C', uint8_t{0}, at, at + 8, int64_t{0}); }
std::string Insert(const Tuple& row) { return Message('I', kTestOid) + Encode('N', row); }
std::string Delete(const Tuple& old) { return Message('D', kTestOid) + Encode('K', old); }
std::string Truncate() { return Message('T', uint32_t{1}, uint8_t{0}, kTestOid); }

std::string Update(const Tuple& old, const Tuple& row) {
  return Message('U', kTestOid) + (old.empty() ? "" : Encode('K', old)) + Encode('N', row);
}

std::string Relation(const Columns& columns = {kId, kValue}, uint32_t oid = kTestOid) {
  std::string message = Message('R', oid) + std::string("public\0t\0d", 10);
  AppendInteger(message, static_cast<uint16_t>(columns.size()));
  for (const RelationMessage::Column& column : columns) {
    message += column.in_identity ? '\1' : '\0';
    message += column.name;
    message += Message('\0', column.type, column.modifier);
  }
  return message;
}

Messages Transaction(uint64_t at, Messages changes) {
  changes.insert(changes.begin(), Begin(at));
  changes.push_back(Commit(at));
  return changes;
}

Messages operator+(Messages first, const Messages& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// Drives a decoder as the stream does, until the wait is over after the last message.
std::vector<Delivery> Feed(LogDecoder& decoder, const Messages& messages) {
  std::vector<Delivery> deliveries;
  const auto take = [&] {
    if (std::optional<Delivery> delivery = decoder.Take())
      deliveries.push_back(*std::move(delivery));
  };
  for (const std::string& message : messages) {
    decoder.Add(message);
    while (decoder.full()) take();
  }
  take();
  return deliveries;
}

StreamedTable Streamed(uint64_t position = 0) {
  return {.table = TestTable(),
          .position = LogPosition{position},
          .layout = {{{1, "id", kInt4Oid}, {3, "v", kTextOid}}, {}, 3}};
}

TableChanges ChangesOf(const Messages& messages, const StreamedTable& table = Streamed()) {
  LogDecoder decoder({table}, {});
  return Feed(decoder, messages).at(0).tables.at(0);
}

std::vector<std::string> RowsOf(const Messages& changes) {
  return Print(ChangesOf(Transaction(100, Messages{Relation()} + changes)).batch);
}

Messages EveryKindOfMessage() {
  return Transaction(100, {Relation(), Insert({"1", "a"}), Update({"1", kNull}, {"2", kUnchanged}),
                           Update({}, {"2", kNull}), Delete({"2", kNull}), Truncate()});
}

TEST(LogDecoder, DecodesEachKindOfChange) {
  const TableChanges changes = ChangesOf(EveryKindOfMessage());
  EXPECT_THAT(Print(changes.batch),
              ElementsAre("upsert 1 a", "delete 1 null", "rekey 2 absent", "upsert 2 null",
                          "delete 2 null", "truncate null null"));
  ASSERT_EQ(changes.transactions.size(), 1);
  EXPECT_EQ(changes.transactions[0].id, TransactionId{100});
  EXPECT_EQ(changes.transactions[0].position, LogPosition{100});
  EXPECT_EQ(changes.transactions[0].committed_at, kPostgresEpoch);
  EXPECT_EQ(changes.transactions[0].end_row, 6);
}

TEST(LogDecoder, RowsWithAbsentCellsCarryTheirSourceKey) {
  const auto keys = ChangesOf(EveryKindOfMessage()).batch.source_keys;
  ASSERT_EQ(keys->length(), 6);
  EXPECT_EQ(keys->null_count(), 5);
  const std::string key = keys->GetString(2);
  EXPECT_THAT(ParseSourceKey(key, 1), ElementsAre(Cell{Cell::Kind::kText, "2"}));
  EXPECT_THROW(ParseSourceKey(key, 2), Error);
  EXPECT_THROW(ParseSourceKey("\2" + key.substr(1), 1), Error);
}

TEST(LogDecoder, FillsUnchangedCellsFromTheOldTuple) {
  EXPECT_THAT(
      RowsOf({Update({"1", "big"}, {"1", kUnchanged}), Update({"1", kNull}, {kUnchanged, "b"})}),
      ElementsAre("upsert 1 big", "upsert 1 b"));
}

TEST(LogDecoder, ADeleteKeepsOnlyTheKey) {
  EXPECT_THAT(RowsOf({Delete({"1", "whole row"})}), ElementsAre("delete 1 null"));
}

TEST(LogDecoder, ReadsEarlierLayoutsOnlyUpToWhereTheCatalogWasRead) {
  StreamedTable table = Streamed();
  table.earlier = {{{1, "id", kInt4Oid}, {2, "secret", kInt4Oid}}, {}, 2};
  table.known_until = LogPosition{150};
  const Messages changes = {Relation({kId, {"secret", false, kInt4Oid}}),
                            Insert({"1", "no number"})};
  EXPECT_THAT(Print(ChangesOf(Transaction(100, changes), table).batch),
              ElementsAre("upsert 1 null"));
  EXPECT_EQ(ChangesOf(Transaction(200, changes), table).reshaping.value().why_afresh, "");
  table.earlier.reset();
  EXPECT_NE(ChangesOf(Transaction(100, changes), table).reshaping.value().why_afresh, "");
}

TEST(LogDecoder, AChangedRelationEndsTheTableOnlyFromItsPosition) {
  for (const Columns& columns : {Columns{kId, {"w", false, kTextOid}},
                                 {kId, {"v", false, kInt4Oid}},
                                 {kId, {"v", false, kTextOid, 9}},
                                 {kId, kValue, {"more", false, kTextOid}},
                                 {{"id", false, kInt4Oid}, kValue}}) {
    const Messages log = Transaction(100, {Relation(columns), Insert(Tuple(columns.size(), "1"))}) +
                         Transaction(200, {Relation(), Insert({"2", "b"})});
    EXPECT_TRUE(ChangesOf(log, Streamed(100)).reshaping);
    const TableChanges later = ChangesOf(log, Streamed(101));
    EXPECT_FALSE(later.reshaping);
    EXPECT_THAT(Print(later.batch), ElementsAre("upsert 2 b"));
    ASSERT_EQ(later.transactions.size(), 2);
    EXPECT_EQ(later.transactions[0].end_row, 0);
  }
}

TEST(LogDecoder, ABadCellEndsItsTableBeforeItsTransactionAndSparesOthers) {
  StreamedTable later = Streamed(300);
  later.handle = TableHandle{1};
  LogDecoder decoder({Streamed(), later}, {});
  const Delivery first =
      Feed(decoder, Transaction(100, {Relation(), Insert({"1", "a"})}) +
                        Transaction(200, {Insert({"2", kUnchanged}), Insert({"private", "c"})}))
          .at(0);
  const TableChanges& failed = first.tables.at(0);
  EXPECT_THAT(Print(failed.batch), ElementsAre("upsert 1 a"));
  EXPECT_THAT(failed.batch.absent, IsEmpty());
  EXPECT_EQ(failed.transactions.size(), 1);
  EXPECT_THAT(failed.failure.value().what(), HasSubstr(R"(column "id" of public.t)"));
  EXPECT_THAT(failed.failure.value().what(), Not(HasSubstr("private")));

  const Delivery second = Feed(decoder, Transaction(300, {Insert({"3", "c"})})).at(0);
  ASSERT_EQ(second.tables.size(), 1);
  EXPECT_EQ(second.tables[0].table, TableHandle{1});
  EXPECT_THAT(Print(second.tables[0].batch), ElementsAre("upsert 3 c"));
}

TEST(LogDecoder, ARowWithoutItsKeyFailsTheTable) {
  for (const std::string& change : {Delete({kNull, "a"}), Update({}, {kUnchanged, "a"})}) {
    EXPECT_TRUE(ChangesOf(Transaction(100, {Relation(), change})).failure);
  }
}

TEST(LogDecoder, KeepalivesMoveThePositionForwardBetweenTransactions) {
  LogDecoder decoder({}, LogPosition{50});
  decoder.AddKeepalive(LogPosition{40});
  EXPECT_FALSE(decoder.Take());
  decoder.AddKeepalive(LogPosition{50});
  EXPECT_EQ(decoder.Take().value().reached, LogPosition{50});
  decoder.AddKeepalive(LogPosition{50});
  decoder.Add(Begin(100));
  decoder.AddKeepalive(LogPosition{90});
  EXPECT_FALSE(decoder.Take());
  decoder.Add(Commit(100));
  EXPECT_EQ(decoder.Take().value().reached, LogPosition{108});
}

TEST(LogDecoder, CutsOnlyLargeTransactionsAndKeepsTheirPiecesApart) {
  constexpr int64_t kBatchBytes = 1000;
  std::mt19937 random(1);
  Messages log = Transaction(8, {Relation()});
  std::vector<int64_t> sizes;
  for (uint64_t at = 16; sizes.size() < 200; at += 8) {
    sizes.push_back(1 + random() % (random() % 4 == 0 ? 200 : 10));
    log =
        std::move(log) + Transaction(at, Messages(sizes.back(), Update({"1", kNull}, {"2", "b"})));
  }
  LogDecoder decoder({Streamed()}, {}, kBatchBytes);
  std::vector<int64_t> seen;
  int64_t in_pieces = 0;
  for (const Delivery& delivery : Feed(decoder, log)) {
    for (const TableChanges& changes : delivery.tables) {
      ASSERT_EQ(changes.batch.size() % 2, 0);
      ASSERT_LT(changes.batch.size(), 150);
      ASSERT_EQ(changes.transactions.back().end_row, changes.batch.size());
      if (!delivery.reached) {
        ASSERT_GT(sizes[seen.size()], 10);
        in_pieces += changes.batch.size();
        continue;
      }
      int64_t begin = 0;
      for (const TransactionMark& mark : changes.transactions) {
        seen.push_back((std::exchange(in_pieces, 0) + mark.end_row - begin) / 2);
        begin = mark.end_row;
      }
    }
  }
  EXPECT_EQ(seen, sizes);
}

TEST(LogDecoder, TellsTheWitnessOfPartitionsAndTruncations) {
  const auto witness = std::make_shared<PartitionWitness>();
  StreamedTable table = Streamed();
  table.witness = witness;
  LogDecoder decoder({table}, {});
  Feed(decoder, Transaction(100, {Relation(), Relation({kId, kValue}, 7), Insert({"1", "a"})}) +
                    Transaction(200, {Relation({kId}, 8), Truncate(), Insert({"1", "a"})}));
  EXPECT_THAT(witness->Read().written_by, ElementsAre(testing::Pair(7, 100)));
  EXPECT_THAT(witness->Read().truncations, ElementsAre(200));
  EXPECT_EQ(witness->Read().reached, LogPosition{208});
}

// Whether the messages failed the table or the stream.
bool Fails(const Messages& messages) {
  LogDecoder decoder({Streamed()}, {});
  try {
    for (const Delivery& delivery : Feed(decoder, messages)) {
      for (const TableChanges& changes : delivery.tables) {
        Print(changes.batch);
        if (changes.failure || changes.reshaping) return true;
      }
    }
    return false;
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::kInput) << error.what();
    return true;
  }
}

TEST(LogDecoder, RefusesMessagesThatAreUnknownOrOutOfPlace) {
  EXPECT_FALSE(Fails(Transaction(100, {"Origin", "Y"})));
  EXPECT_TRUE(Fails(Transaction(100, {"Z"})));
  EXPECT_TRUE(Fails(Transaction(100, {Insert({"1", "a"})})));
  EXPECT_TRUE(Fails({Relation()}));
  EXPECT_TRUE(Fails({Begin(100), Begin(200)}));
  EXPECT_TRUE(Fails({Begin(100), Commit(200)}));
}

TEST(LogDecoder, RefusesAnyMessageThatIsCutOffOrTooLong) {
  const Messages whole = EveryKindOfMessage();
  for (size_t at = 0; at < whole.size(); ++at) {
    for (size_t size = 0; size <= whole[at].size() + 1; ++size) {
      Messages log = whole;
      log[at].resize(size);
      EXPECT_EQ(Fails(log), size != whole[at].size()) << "message " << at << " of size " << size;
    }
  }
}

TEST(LogDecoder, DamageGivesValidRowsOrAnInputError) {
  std::mt19937 random(1);
  int failures = 0;
  for (int round = 0; round < 5000; ++round) {
    Messages log = EveryKindOfMessage();
    std::string& message = log[random() % log.size()];
    message[random() % message.size()] = static_cast<char>(random() % 128);
    failures += Fails(log) ? 1 : 0;
  }
  EXPECT_GT(failures, 2500);
}

}  // namespace
}  // namespace headwater::postgres
