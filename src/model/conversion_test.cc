#include "model/conversion.h"

#include <arrow/api.h>
#include <arrow/json/from_string.h>
#include <gtest/gtest.h>

#include "base/arrow_status.h"
#include "model/cell_text.h"

namespace headwater {
namespace {

// The converted value as Postgres would print it.
std::string Converted(std::string_view from_name, const std::string& json, std::string_view to_name,
                      bool is_key = false) {
  const Type from = Type::Parse(from_name);
  const Type to = Type::Parse(to_name);
  if (!CanConvert(from, to, is_key)) return "refused";
  const auto cells =
      Ok(arrow::json::ArrayFromJSONString(ToArrow(from), "[null, null," + json + "]"));
  const auto column = Convert(cells->Slice(1), from, to, is_key);
  if (!column) return "misfit";
  Ok(column->ValidateFull());
  EXPECT_TRUE(column->type()->Equals(ToArrow(to)));
  EXPECT_TRUE(column->IsNull(0));
  std::string text;
  AppendCellText(*column, 1, text);
  return text;
}

TEST(Conversion, PrintsValuesAsPostgresDoes) {
  const auto text = [](std::string_view type, const std::string& json) {
    return Converted(type, json, "string");
  };
  EXPECT_EQ(text("boolean", "true"), "t");
  EXPECT_EQ(text("float", "100000"), "100000");
  EXPECT_EQ(text("float", "1000000"), "1e+06");
  EXPECT_EQ(text("float", "0.0001"), "0.0001");
  EXPECT_EQ(text("double", "123456789012345"), "123456789012345");
  EXPECT_EQ(text("double", "1e15"), "1e+15");
  EXPECT_EQ(text("double", "0.00001"), "1e-05");
  EXPECT_EQ(text("double", "-Inf"), "-Infinity");
  EXPECT_EQ(text("decimal(12, 10)", R"("-0.0000000010")"), "-0.0000000010");
  EXPECT_EQ(text("date", "-719469"), "0001-02-29 BC");
  EXPECT_EQ(text("date", "2145042905"), "5874897-12-31");
  EXPECT_EQ(text("time", "600000000"), "00:10:00");
  EXPECT_EQ(text("timestamp", "-500000"), "1969-12-31 23:59:59.5");
  EXPECT_EQ(text("timestamptz", "-63517780800000000"), "0044-03-15 12:00:00+00 BC");
  EXPECT_EQ(text("uuid", R"("abcdefghijklmnop")"), "61626364-6566-6768-696a-6b6c6d6e6f70");
  EXPECT_EQ(Converted("list<string>", R"([null, "NULL", "", "a\"b", "x y", "z"])", "list<string>"),
            R"({NULL,"NULL","","a\"b","x y",z})");
}

TEST(Conversion, ConvertsWhatFits) {
  EXPECT_EQ(Converted("int", "7", "long"), "7");
  EXPECT_EQ(Converted("long", "7", "decimal(3, 2)"), "7.00");
  EXPECT_EQ(Converted("decimal(3, 2)", R"("7.00")", "int"), "7");
  EXPECT_EQ(Converted("decimal(3, 2)", R"("7.25")", "double"), "7.25");
  EXPECT_EQ(Converted("string", R"("70.00")", "decimal(2, 0)"), "70");
  EXPECT_EQ(Converted("double", "0.1", "float"), "0.1");
  EXPECT_EQ(Converted("string", R"("-Infinity")", "double"), "-Infinity");
  EXPECT_EQ(Converted("string", R"("0.000")", "decimal(2, 2)"), "0.00");
  EXPECT_EQ(Converted("string", "\"-10.5" + std::string(50, '0') + "\"", "decimal(38, 9)"),
            "-10.500000000");
  EXPECT_EQ(Converted("string", R"("61626364-6566-6768-696A-6B6C6D6E6F70")", "uuid"),
            "61626364-6566-6768-696a-6b6c6d6e6f70");
  EXPECT_EQ(Converted("string", R"("2024-02-29 01:00:00+01")", "timestamptz"),
            "2024-02-29 00:00:00+00");
  EXPECT_EQ(Converted("timestamp", "0", "timestamptz"), "1970-01-01 00:00:00+00");
  EXPECT_EQ(Converted("timestamptz", "86400000000", "date"), "1970-01-02");
  EXPECT_EQ(Converted("list<string>", R"(["1.5", null])", "list<decimal(3, 2)>"), "{1.50,NULL}");
}

TEST(Conversion, LosesNothingSilently) {
  EXPECT_EQ(Converted("long", "2147483648", "int"), "misfit");
  EXPECT_EQ(Converted("int", "2", "boolean"), "misfit");
  EXPECT_EQ(Converted("double", "1.5", "long"), "misfit");
  EXPECT_EQ(Converted("double", "1e300", "float"), "misfit");
  EXPECT_EQ(Converted("timestamp", "1", "date"), "misfit");
  EXPECT_EQ(Converted("date", "2145042905", "timestamp"), "misfit");
  EXPECT_EQ(Converted("string", R"("61626364-6566-6768-696a-6b6c6d6e6f7g")", "uuid"), "misfit");
  EXPECT_EQ(Converted("list<long>", "[1, 2147483648]", "list<int>"), "misfit");
  for (const std::string& text : std::vector<std::string>{
           "NaN", "", ".0.", "0.0000000001", "1e29", "340282366920938463463374607431768211457"}) {
    EXPECT_EQ(Converted("string", '"' + text + '"', "decimal(38, 9)"), "misfit") << text;
  }
  EXPECT_EQ(Converted("long", "1", "timestamp"), "refused");
  EXPECT_EQ(Converted("int", "1", "list<int>"), "refused");
}

TEST(Conversion, KeepsKeysApart) {
  EXPECT_EQ(Converted("string", R"("1")", "long", /*is_key=*/true), "1");
  EXPECT_EQ(Converted("string", R"("01")", "long", /*is_key=*/true), "misfit");
  EXPECT_EQ(Converted("long", "1", "double", /*is_key=*/true), "refused");
}

}  // namespace
}  // namespace headwater
