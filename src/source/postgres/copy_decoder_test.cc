#include "source/postgres/copy_decoder.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <optional>
#include <random>

#include "source/postgres/test_table.h"

namespace headwater::postgres {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr std::string_view kTrailer = "\xff\xff";

std::string Header(uint32_t flags = 0, std::string_view extension = {}) {
  std::string header("PGCOPY\n\xff\r\n\0", 11);
  AppendInteger(header, flags);
  AppendInteger(header, static_cast<uint32_t>(extension.size()));
  return header.append(extension);
}

std::string Row(int32_t id, std::optional<std::string_view> value) {
  std::string row;
  AppendInteger(row, int16_t{2});
  AppendInteger(row, int32_t{4});
  AppendInteger(row, id);
  AppendInteger(row, value ? static_cast<int32_t>(value->size()) : -1);
  return row.append(value.value_or(""));
}

std::vector<std::string> Decode(const std::vector<std::string>& messages,
                                const std::shared_ptr<SourceTable>& table = TestTable()) {
  BatchBuilder rows(table);
  CopyDecoder decoder(*table, rows);
  for (const std::string& message : messages) decoder.Add(message);
  decoder.Finish();
  return Print(rows.Finish());
}

std::string WholeCopy() { return Header() + Row(1, "one") + Row(2, {}) + std::string(kTrailer); }

TEST(CopyDecoder, ReadsValuesNullsAndEmptyStrings) {
  EXPECT_THAT(Decode({Header() + Row(1, "one"), Row(2, {}), Row(-3, ""), std::string(kTrailer)}),
              ElementsAre("upsert 1 one", "upsert 2 null", "upsert -3 "));
}

TEST(CopyDecoder, ReadsACopyOfNoRows) {
  EXPECT_THAT(Decode({Header().append(kTrailer)}), IsEmpty());
}

TEST(CopyDecoder, SkipsWhatAHeaderAddsUnlessItIsCritical) {
  EXPECT_THAT(Decode({Header(1, "more").append(kTrailer)}), IsEmpty());
  EXPECT_THROW(Decode({Header(1 << 16).append(kTrailer)}), Error);
}

TEST(CopyDecoder, TakesOtherTypesAsTheTextOfTheirOutputFunction) {
  const auto table = TestTable(kInt4Oid, kInetOid);
  EXPECT_EQ(SelectList(*table), R"("id", case when num_nulls("v") = 0 then format('%s', "v") end)");
  EXPECT_THAT(Decode({Header() + Row(1, "10.0.0.1"), std::string(kTrailer)}, table),
              ElementsAre("upsert 1 10.0.0.1"));
}

TEST(CopyDecoder, RefusesDataAfterTheEnd) {
  EXPECT_THROW(Decode({WholeCopy(), Row(3, "")}), Error);
}

TEST(CopyDecoder, RefusesDataCutOffAnywhere) {
  const std::string whole = WholeCopy();
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THROW(Decode({whole.substr(0, size)}), Error) << size;
  }
}

TEST(CopyDecoder, DamageGivesRowsOrAnInputError) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string damaged = WholeCopy();
    damaged[random() % damaged.size()] = static_cast<char>(random() % 128);
    try {
      EXPECT_LE(Decode({damaged}).size(), 2);
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::kInput) << error.what();
    }
  }
}

TEST(CopyDecoder, RefusesAKeyThatWouldBecomeNull) {
  try {
    Decode({Header() + Row(INT32_MAX, "infinity")}, TestTable(kDateOid));
    FAIL();
  } catch (const Error& error) {
    EXPECT_THAT(error.remedy(), HasSubstr("columns: {id: string}"));
  }
}

}  // namespace
}  // namespace headwater::postgres
