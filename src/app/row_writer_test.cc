#include "app/row_writer.h"

#include <arrow/api.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <parquet/file_reader.h>

#include "base/arrow_status.h"
#include "base/error.h"
#include "sql/database.h"

namespace headwater::app {
namespace {

std::string Written(const std::string& sql, Format format) {
  std::string bytes;
  WriteRows(Database().Prepare(sql).Run(), format, [&](std::string_view piece) { bytes += piece; });
  return bytes;
}

std::shared_ptr<arrow::io::BufferReader> Reader(std::string bytes) {
  return std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(std::move(bytes)));
}

TEST(Rows, ATableIsAlignedByWidthAndEscapesControls) {
  EXPECT_EQ(
      Written("from (values ('日本', 1), ('a' || chr(27) || chr(10), 200), (null, null)) t(s, n)",
              Format::kTable),
      "s           n\n"
      "-------  ----\n"
      "日本        1\n"
      "a\\x1b\\n   200\n"
      "NULL     NULL\n");
}

TEST(Rows, CsvTellsNullFromEmpty) {
  EXPECT_EQ(Written(R"(select null::text as a, '' as "b,", 'x"y' as c, [1, 2] as d)", Format::kCsv),
            "a,\"b,\",c,d\n,\"\",\"x\"\"y\",\"[1,2]\"\n");
  EXPECT_EQ(Written("select 1 as a limit 0", Format::kCsv), "a\n");
}

TEST(Rows, JsonIsExact) {
  for (const auto& [sql, json] : std::vector<std::pair<std::string, std::string>>{
           {"9007199254740993", "9007199254740993"},
           {"-7::tinyint", "-7"},
           {"0.1::float", "0.1"},
           {"'-0.000000001'::decimal(38, 9)", "-0.000000001"},
           {"0::decimal(38, 9)", "0.000000000"},
           {"['nan'::double, '-inf', null]", R"(["NaN","-Infinity",null])"},
           {"'\"\\' || chr(1)", R"("\"\\\u0001")"},
           {R"('\x00\xff'::blob)", R"("\\x00ff")"},
           {"['100000-02-29'::date, '0044-03-15 (BC)', 'infinity']",
            R"(["100000-02-29","-0043-03-15","infinity"])"},
           {"'1969-12-31 23:59:59.25+00'::timestamptz", R"("1969-12-31T23:59:59.25Z")"},
           {"'08:30'::time", R"("08:30:00")"},
           {"interval '1 month 2 days -0.5 seconds'", R"("P1M2DT-0.5S")"},
           {"{'m': map {1: true}, 'e': 'a'::enum('a')}", R"({"m":{"1":true},"e":"a"})"}}) {
    EXPECT_EQ(Written("select " + sql + " as v", Format::kJsonLines), "{\"v\":" + json + "}\n");
  }
}

TEST(Rows, BinaryFormatsHoldEveryRow) {
  const std::string sql = "select i, repeat('x', 1000) from range(20000) t(i)";
  const auto parquet = parquet::ReadMetaData(Reader(Written(sql, Format::kParquet)));
  EXPECT_EQ(parquet->num_rows(), 20000);
  EXPECT_EQ(parquet->num_row_groups(), 2);
  const auto stream =
      Ok(arrow::ipc::RecordBatchStreamReader::Open(Reader(Written(sql, Format::kArrow))));
  EXPECT_EQ(Ok(stream->ToTable())->num_rows(), 20000);
  EXPECT_THAT([] { Written("select interval 1 day", Format::kParquet); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("Parquet cannot hold")));
}

}  // namespace
}  // namespace headwater::app
