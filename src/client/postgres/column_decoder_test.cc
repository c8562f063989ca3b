#include "client/postgres/column_decoder.h"

#include <arrow/api.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <format>
#include <random>

#include "base/arrow_status.h"
#include "base/error.h"
#include "model/columns.h"

// The binary cells here are as Postgres 18 sends them.
namespace headwater::postgres {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr ColumnType kBool{.oid = 16};
constexpr ColumnType kBytea{.oid = 17};
constexpr ColumnType kInt4{.oid = 23};
constexpr ColumnType kText{.oid = 25};
constexpr ColumnType kDate{.oid = 1082};
constexpr ColumnType kTime{.oid = 1083};
constexpr ColumnType kTimestamp{.oid = 1114};
constexpr ColumnType kNumeric{.oid = 1700};
constexpr ColumnType kUuid{.oid = 2950};
constexpr ColumnType kJsonb{.oid = 3802};

ColumnType Numeric(int precision, int scale) {
  return {.oid = kNumeric.oid, .modifier = (precision << 16 | (scale & 0x7FF)) + 4};
}

ColumnType ArrayOf(ColumnType type) {
  type.dimensions = 1;
  return type;
}

std::string Unhex(const std::string& hex) {
  std::string bytes;
  for (size_t at = 0; at < hex.size(); at += 2) {
    bytes += static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
  }
  return bytes;
}

std::shared_ptr<arrow::Array> FinishValid(ColumnDecoder& decoder) {
  auto column = decoder.Finish();
  Ok(column->ValidateFull());
  return column;
}

// Decodes both forms of a value, expects them to agree, and gives the value as Arrow prints it,
// with dates and times as their numbers.
std::string Decode(const ColumnType& type, std::string_view text, const std::string& hex) {
  const auto decoder = ColumnDecoder::Make(type);
  decoder->AppendText(text);
  const int64_t nulled = decoder->TakeNulledCount();
  decoder->AppendBinary(Unhex(hex));
  EXPECT_EQ(decoder->TakeNulledCount(), nulled);
  auto column = FinishValid(*decoder);
  EXPECT_TRUE(column->type()->Equals(ToArrow(LakeType(type))));
  EXPECT_EQ(column->IsNull(0), column->IsNull(1));
  EXPECT_EQ(CellBytes(*column->data(), 0), CellBytes(*column->data(), 1)) << text;
  if (column->IsNull(0)) return std::format("nulled {}", nulled);
  if (arrow::is_temporal(column->type_id())) {
    column = Ok(column->View(column->type()->byte_width() == 4 ? arrow::int32() : arrow::int64()));
  }
  return Ok(column->GetScalar(0))->ToString();
}

std::string Print(const arrow::Array& column) {
  arrow::PrettyPrintOptions options;
  options.skip_new_lines = true;
  options.container_window = options.window;
  std::string text;
  Ok(arrow::PrettyPrint(column, options, &text));
  return text;
}

TEST(ColumnDecoder, MapsTypes) {
  const auto describe = [](const ColumnType& type) {
    return LakeType(type).ToString() + (ReadsBinary(type) ? "" : " from text");
  };
  EXPECT_EQ(describe(Numeric(38, 38)), "decimal(38, 38)");
  EXPECT_EQ(describe(Numeric(3, -2)), "decimal(5, 0)");
  EXPECT_EQ(describe(Numeric(3, 5)), "decimal(5, 5)");
  EXPECT_EQ(describe(Numeric(39, 0)), "string");
  EXPECT_EQ(describe(Numeric(37, -2)), "string");
  EXPECT_EQ(describe(Numeric(1, 39)), "string");
  EXPECT_EQ(describe({.oid = 16400, .is_enum = true, .dimensions = 1}), "list<string>");
  EXPECT_EQ(describe({.oid = 1186}), "string from text");
  EXPECT_EQ(describe({.oid = 1186, .dimensions = 1}), "list<string> from text");
  EXPECT_EQ(describe({.oid = 23, .dimensions = 2}), "string from text");
  EXPECT_EQ(describe({.oid = 25, .dimensions = 1, .as_text = true}), "string from text");
  EXPECT_EQ(describe({.oid = 17, .as_text = true}), "string from text");
  EXPECT_EQ(describe({.oid = 3802, .as_text = true}), "string");
}

TEST(ColumnDecoder, ReadsPlainValues) {
  EXPECT_EQ(Decode(kBool, "t", "01"), "true");
  EXPECT_EQ(Decode(kBool, "f", "00"), "false");
  EXPECT_EQ(Decode({.oid = 21}, "-32768", "8000"), "-32768");
  EXPECT_EQ(Decode(kInt4, "2147483647", "7fffffff"), "2147483647");
  EXPECT_EQ(Decode({.oid = 20}, "-2", "fffffffffffffffe"), "-2");
  EXPECT_EQ(Decode({.oid = 26}, "4294967295", "ffffffff"), "4294967295");
  EXPECT_EQ(Decode({.oid = 700}, "0.1", "3dcccccd"), "0.1");
  EXPECT_EQ(Decode({.oid = 700}, "-Infinity", "ff800000"), "-inf");
  EXPECT_EQ(Decode({.oid = 701}, "5e-324", "0000000000000001"), "5e-324");
  EXPECT_EQ(Decode({.oid = 701}, "-0", "8000000000000000"), "-0");
  EXPECT_EQ(Decode({.oid = 701}, "NaN", "fff8000000000000"), "nan");
  EXPECT_EQ(Decode(kText, "", ""), "");
  EXPECT_EQ(Decode(kJsonb, "{}", "017b7d"), "{}");
  EXPECT_EQ(Decode(kBytea, "\\x4a6f", "4a6f"), "Jo");
  EXPECT_EQ(
      Decode(kUuid, "61626364-6566-6768-696a-6b6c6d6e6f70", "6162636465666768696a6b6c6d6e6f70"),
      "abcdefghijklmnop");
}

TEST(ColumnDecoder, ReadsDecimalsExactly) {
  EXPECT_EQ(Decode(Numeric(8, 3), "-12345.678", "0003000140000003000109291a7c"), "-12345.678");
  EXPECT_EQ(Decode(Numeric(5, 3), "0.000", "0000000000000003"), "0.000");
  EXPECT_EQ(Decode(Numeric(3, 2), "1.00", "00010000000000020001"), "1.00");
  EXPECT_EQ(Decode(Numeric(3, -2), "12300", "0002000100000000000108fc"), "12300");
  EXPECT_EQ(Decode(Numeric(3, 5), "0.00123", "0002ffff00000005000c0bb8"), "0.00123");
  EXPECT_EQ(Decode(Numeric(5, 2), "NaN", "00000000c0000000"), "nulled 1");
  const std::string nines(38, '9');
  const std::string groups = "270f270f270f270f270f270f270f270f270f";
  EXPECT_EQ(Decode(Numeric(38, 0), nines, "000a0009000000000063" + groups), nines);
  EXPECT_EQ(Decode(Numeric(38, 38), "-0." + nines, "000affff40000026" + groups + "26ac"),
            "-0." + nines);
}

TEST(ColumnDecoder, PrintsUnconstrainedNumericsAsPostgresDoes) {
  const std::map<std::string, std::string> cells = {
      {"0", "0000000000000000"},
      {"0.000", "0000000000000003"},
      {"1.0", "00010000000000010001"},
      {"-12345.678", "0003000140000003000109291a7c"},
      {"0.00001", "0001fffe0000000503e8"},
      {"0." + std::string(29, '0') + "1", "0001fff80000001e0064"},
      {"1" + std::string(60, '0'), "0001000f000000000001"},
      {"NaN", "00000000c0000000"},
      {"Infinity", "00000000d0000020"},
      {"-Infinity", "00000000f0000020"}};
  for (const auto& [text, hex] : cells) EXPECT_EQ(Decode(kNumeric, text, hex), text);
}

TEST(ColumnDecoder, ReadsDatesAndTimesOfAnyEra) {
  EXPECT_EQ(Decode(kDate, "2024-02-29", "00002279"), "19782");
  EXPECT_EQ(Decode(kDate, "0001-02-29 BC", "fff4dac6"), "-719469");
  EXPECT_EQ(Decode(kDate, "4713-01-01 BC", "ffda97cd"), "-2440550");
  EXPECT_EQ(Decode(kDate, "5874897-12-31", "7fda970c"), "2145042905");
  EXPECT_EQ(Decode(kTime, "23:59:59.999999", "000000141dd75fff"), "86399999999");
  EXPECT_EQ(Decode(kTimestamp, "1969-12-31 23:59:59.5", "fffca2fec4c07ee0"), "-500000");
  EXPECT_EQ(Decode(kTimestamp, "123456-01-02 03:04:05", "3530c63e09ae9340"), "3833727937445000000");
  EXPECT_EQ(Decode({.oid = 1184}, "0044-03-15 07:03:58-04:56:02 BC", "ff1af9e8fb46d000"),
            "-63517780800000000");
}

TEST(ColumnDecoder, NullsAndCountsTimesThatDoNotFit) {
  EXPECT_EQ(Decode(kDate, "infinity", "7fffffff"), "nulled 1");
  EXPECT_EQ(Decode(kDate, "-infinity", "80000000"), "nulled 1");
  EXPECT_EQ(Decode(kTime, "24:00:00", "000000141dd76000"), "nulled 1");
  EXPECT_EQ(Decode(kTimestamp, "infinity", "7fffffffffffffff"), "nulled 1");
  EXPECT_EQ(Decode(kTimestamp, "-infinity", "8000000000000000"), "nulled 1");
  EXPECT_EQ(Decode(kTimestamp, "294276-12-31 23:59:59.999999", "7fffff5bb3b29fff"), "nulled 1");
}

TEST(ColumnDecoder, ReadsLists) {
  const auto decoder = ColumnDecoder::Make(ArrayOf(kText));
  decoder->AppendText(R"({NULL,"NULL","","a\"b\\c","x,y"})");
  decoder->AppendText("{}");
  decoder->AppendNull();
  const auto from_text = FinishValid(*decoder);
  EXPECT_EQ(Print(*from_text), R"([[null,"NULL","","a"b\c","x,y"],[],null])");

  decoder->AppendBinary(
      Unhex("0000000100000001000000190000000500000001ffffffff000000044e554c4c"
            "00000000000000056122625c6300000003782c79"));
  decoder->AppendBinary(Unhex("000000000000000000000019"));
  decoder->AppendNull();
  EXPECT_TRUE(FinishValid(*decoder)->Equals(from_text));

  const auto boxes = ColumnDecoder::Make({.oid = 603, .dimensions = 1, .delimiter = ';'});
  boxes->AppendText("{(1,1),(0,0);NULL}");
  EXPECT_EQ(Print(*FinishValid(*boxes)), R"x([["(1,1),(0,0)",null]])x");
}

TEST(ColumnDecoder, RefusesArraysThatAreNotLists) {
  const auto decoder = ColumnDecoder::Make(ArrayOf(kText));
  const auto refusal = ThrowsMessage<Error>(HasSubstr("a list cannot hold"));
  for (const char* text : {"{{p},{q}}", "[5:5]={p}"}) {
    EXPECT_THAT([&] { decoder->AppendText(text); }, refusal);
  }
  for (const char* hex :
       {"0000000200000000000000190000000200000001000000010000000100000001700000000171",
        "00000001000000000000001900000001000000050000000170"}) {
    EXPECT_THAT([&] { decoder->AppendBinary(Unhex(hex)); }, refusal);
  }
}

TEST(ColumnDecoder, AFailedListLeavesNoElementsAndNoCount) {
  const auto decoder = ColumnDecoder::Make(ArrayOf(kDate));
  decoder->AppendText("{infinity,2024-02-29}");
  EXPECT_THROW(decoder->AppendText("{NULL,infinity,2023-02-29}"), Error);
  decoder->AppendText("{1970-01-01}");
  EXPECT_EQ(Print(*FinishValid(*decoder)), "[[null,2024-02-29],[1970-01-01]]");
  EXPECT_EQ(decoder->TakeNulledCount(), 1);
}

TEST(ColumnDecoder, RefusesMalformedCellsWithoutQuotingThem) {
  for (const ColumnType& type :
       {kBool, kBytea, kInt4, kDate, kTime, kTimestamp, kUuid, Numeric(5, 2), ArrayOf(kText)}) {
    const auto decoder = ColumnDecoder::Make(type);
    EXPECT_THAT([&] { decoder->AppendText("12secret"); },
                ThrowsMessage<Error>(Not(HasSubstr("secret"))));
    EXPECT_EQ(FinishValid(*decoder)->length(), 0);
  }
  const auto narrow = ColumnDecoder::Make(Numeric(4, 2));
  EXPECT_THROW(narrow->AppendText("123.45"), Error);
  EXPECT_THROW(narrow->AppendText("0.001"), Error);
  EXPECT_THROW(narrow->AppendBinary(Unhex("0002000000000002007b1194")), Error);
  EXPECT_THROW(narrow->AppendBinary(Unhex("0002ffff00000005000c0bb8")), Error);
}

TEST(ColumnDecoder, DamagedCellsAreAppendedWholeOrNotAtAll) {
  const std::string numeric = "0003000140000003000109291a7c";
  const std::string list =
      "0000000100000000000006a400000002000000010000000e" + numeric + "ffffffff";
  std::mt19937 random(1);
  for (const ColumnType& type : {ArrayOf(Numeric(38, 10)), ArrayOf(kNumeric)}) {
    const auto decoder = ColumnDecoder::Make(type);
    int64_t appended = 0;
    for (int round = 0; round < 2000; ++round) {
      std::string cell = round % 2 == 0 ? Unhex(list) : R"({-1.5,NULL,"2.25"})";
      cell[random() % cell.size()] = static_cast<char>(random() % 128);
      try {
        round % 2 == 0 ? decoder->AppendBinary(cell) : decoder->AppendText(cell);
        ++appended;
      } catch (const Error& error) {
        EXPECT_EQ(error.kind(), ErrorKind::kInput);
      }
    }
    EXPECT_GT(appended, 0);
    EXPECT_EQ(FinishValid(*decoder)->length(), appended);
  }
}

TEST(ColumnDecoder, HoldsLittleMoreMemoryThanItUses) {
  const int64_t before = arrow::default_memory_pool()->bytes_allocated();
  const auto held = [&] { return arrow::default_memory_pool()->bytes_allocated() - before; };
  const auto decoder = ColumnDecoder::Make(kText);
  for (const int rows : {70'000, 70'000, 3, 0}) {
    for (int row = 0; row < rows; ++row) decoder->AppendText("twelve bytes");
    auto column = FinishValid(*decoder);
    EXPECT_LE(held(), rows * 16 * 5 / 4 + 256);
    column.reset();
    EXPECT_EQ(held(), 0);
  }
}

}  // namespace
}  // namespace headwater::postgres
