#include "iceberg/parquet_writer.h"

#include <arrow/io/memory.h>
#include <arrow/util/thread_pool.h>
#include <parquet/arrow/writer.h>
#include <parquet/file_reader.h>
#include <parquet/page_index.h>
#include <parquet/statistics.h>

#include <numeric>

#include "base/units.h"
#include "iceberg/parquet_testing.h"
#include "iceberg/value.h"

namespace headwater::iceberg {
namespace {

class ParquetWriter : public ParquetTest {
 protected:
  std::shared_ptr<parquet::FileMetaData> Footer() {
    return parquet::ReadMetaData(store_->Open(path_));
  }

  // Of the first column.
  std::vector<parquet::PageLocation> Pages() {
    const auto file = parquet::ParquetFileReader::Open(store_->Open(path_));
    return file->GetPageIndexReader()->RowGroup(0)->GetOffsetIndex(0)->page_locations();
  }
};

TEST_F(ParquetWriter, WritesTheSchemaThatIcebergPrescribes) {
  const Schema schema = MakeSchema({"uuid!", "decimal(9, 2)", "decimal(18, 2)", "decimal(19, 2)",
                                    "time", "timestamp", "timestamptz", "list<string>"});
  Write(schema, {RandomRows(schema, 3)});
  const auto footer = Footer();
  const auto column = [&](int i) -> const auto& { return *footer->schema()->Column(i); };
  using parquet::LogicalType;
  constexpr auto kMicros = LogicalType::TimeUnit::MICROS;

  EXPECT_EQ(footer->key_value_metadata(), nullptr);
  for (int i = 0; i < footer->num_columns(); ++i) {
    const auto& node = *footer->schema()->GetColumnRoot(i);
    EXPECT_EQ(FieldId{node.field_id()}, schema.fields[i].id);
    EXPECT_EQ(node.is_required(), i == 0);
  }
  EXPECT_TRUE(column(0).logical_type()->is_UUID());
  EXPECT_EQ(column(1).physical_type(), parquet::Type::INT32);
  EXPECT_EQ(column(2).physical_type(), parquet::Type::INT64);
  EXPECT_EQ(column(3).type_length(), 9);
  EXPECT_TRUE(column(4).logical_type()->Equals(*LogicalType::Time(false, kMicros)));
  EXPECT_TRUE(column(5).logical_type()->Equals(*LogicalType::Timestamp(false, kMicros)));
  EXPECT_TRUE(column(6).logical_type()->Equals(*LogicalType::Timestamp(true, kMicros)));
  EXPECT_EQ(column(7).path()->ToDotString(), "c7.list.element");
  EXPECT_EQ(FieldId{column(7).schema_node()->field_id()}, schema.fields[7].type.children[0].id);
}

TEST_F(ParquetWriter, DescribesTheFileItWrote) {
  const Schema schema = MakeSchema({"string"});
  const auto rows = MakeRows<arrow::StringBuilder>(
      schema, 10, [](int64_t row) { return std::string(20, static_cast<char>('a' + row)); });
  const DataFile file = Write(schema, {rows->Slice(4, 2), rows->Slice(0, 0), rows->Slice(1, 1)});
  EXPECT_EQ(file.path, path_);
  EXPECT_EQ(file.record_count, 3);
  EXPECT_EQ(file.size_bytes, std::ssize(*store_->Get(path_)));
  EXPECT_EQ(file.split_offsets, std::vector<int64_t>{4});
  const ColumnMetrics expected{
      .size_bytes = Footer()->RowGroup(0)->ColumnChunk(0)->total_compressed_size(),
      .values = 3,
      .nulls = 0,
      .lower = "bbbbbbbbbbbbbbbb",
      .upper = "fffffffffffffffg"};
  EXPECT_EQ(file.metrics.at(schema.fields[0].id), expected);
}

TEST_F(ParquetWriter, AListHasOnlyASize) {
  const Schema schema = MakeSchema({"list<int>"});
  const DataFile file = Write(schema, {RandomRows(schema, 100)});
  ASSERT_EQ(file.metrics.size(), 1);
  const ColumnMetrics& element = file.metrics.at(schema.fields[0].type.children[0].id);
  EXPECT_GT(element.size_bytes, 0);
  EXPECT_EQ(element, ColumnMetrics{.size_bytes = element.size_bytes});
}

TEST_F(ParquetWriter, FooterStatisticsAreThoseThatArrowComputes) {
  const Schema schema =
      MakeSchema({"boolean", "int", "long", "float", "double", "decimal(9, 2)", "decimal(18, 0)",
                  "decimal(19, 4)", "decimal(38, 10)", "date", "time", "timestamptz"});
  for (int round = 0; round < 10; ++round) {
    const auto rows = RandomRows(schema, 50);
    Write(schema, {rows->Slice(0, 20), rows->Slice(20)});
    const auto footer = Footer();
    const auto sink = Ok(arrow::io::BufferOutputStream::Create());
    Ok(parquet::arrow::WriteTable(
        *Ok(arrow::Table::FromRecordBatches({rows})), arrow::default_memory_pool(), sink, 50,
        parquet::WriterProperties::Builder().enable_store_decimal_as_integer()->build()));
    const auto peer =
        parquet::ReadMetaData(std::make_shared<arrow::io::BufferReader>(Ok(sink->Finish())));
    for (int i = 0; i < footer->num_columns(); ++i) {
      const auto ours = footer->RowGroup(0)->ColumnChunk(i)->encoded_statistics();
      const auto theirs = peer->RowGroup(0)->ColumnChunk(i)->encoded_statistics();
      ASSERT_EQ(std::tie(ours->null_count, ours->has_min, ours->min(), ours->max()),
                std::tie(theirs->null_count, theirs->has_min, theirs->min(), theirs->max()))
          << schema.fields[i].type.ToString();
    }
  }
}

TEST_F(ParquetWriter, NobodyCanPruneAColumnThatHoldsNan) {
  const Schema schema = MakeSchema({"float"});
  const DataFile file = Write(schema, {MakeRows<arrow::FloatBuilder>(schema, 3, [](int64_t row) {
                                return row == 1 ? std::nanf("") : 1.0F;
                              })});
  EXPECT_EQ(file.metrics.at(schema.fields[0].id).nans, 1);
  EXPECT_FALSE(file.metrics.at(schema.fields[0].id).upper);
  EXPECT_FALSE(Footer()->RowGroup(0)->ColumnChunk(0)->statistics()->HasMinMax());
}

TEST_F(ParquetWriter, ChoosesAnEncodingThatSuitsTheValues) {
  const Schema schema = MakeSchema({"uuid"});
  const auto encoding = [&](auto cell) {
    Write(schema, {MakeRows<arrow::FixedSizeBinaryBuilder>(schema, 10'000, cell)});
    const auto footer = Footer();
    const auto chunk = footer->RowGroup(0)->ColumnChunk(0);
    return std::pair(chunk->has_dictionary_page(), chunk->compression());
  };
  const auto padded = [](int64_t number) { return std::format("{:016}", number); };
  EXPECT_EQ(encoding([&](int64_t) { return RandomBytes(16); }),
            std::pair(false, arrow::Compression::UNCOMPRESSED));
  EXPECT_EQ(encoding(padded), std::pair(false, arrow::Compression::ZSTD));
  EXPECT_EQ(encoding([&](int64_t row) { return padded(row % 1000); }),
            std::pair(true, arrow::Compression::UNCOMPRESSED));
}

TEST_F(ParquetWriter, PagesStaySmallWhereWideValuesCluster) {
  const Schema schema = KeyedBy("binary");
  Write(schema, {MakeRows<arrow::BinaryBuilder>(schema, 20'000, [&](int64_t row) {
          return RandomBytes(row / 100 == 50 ? 9000 : 5);
        })});
  int64_t previous_row = 0;
  for (const parquet::PageLocation& page : Pages()) {
    EXPECT_LE(page.compressed_page_size, 14 * kKiB);
    EXPECT_LE(page.first_row_index - std::exchange(previous_row, page.first_row_index), 256);
  }
  EXPECT_GE(previous_row, 20'000 - 256);
}

TEST_F(ParquetWriter, SplitsALargeInputIntoRowGroups) {
  const Schema schema = MakeSchema({"string"});
  const auto rows = MakeRows<arrow::StringBuilder>(schema, 1000, [](int64_t row) {
    return std::string(10'000, static_cast<char>('a' + row % 3));
  });
  const DataFile file = Write(schema, arrow::RecordBatchVector(10, rows));
  const auto footer = Footer();
  ASSERT_EQ(footer->num_row_groups(), 2);
  EXPECT_NEAR(footer->RowGroup(0)->num_rows(), 6709, 2);
  EXPECT_EQ(file.split_offsets, (std::vector<int64_t>{4, footer->RowGroup(1)->file_offset()}));
  EXPECT_EQ(file.metrics.at(schema.fields[0].id).values, 10'000);
  const std::vector<uint32_t> wanted = {1, 6708, 6709, 6710, 9999};
  const std::vector<uint32_t> same = {1, 708, 709, 710, 999};
  EXPECT_TRUE(Same(*ParquetReader(store_, path_).Fetch(schema.fields, wanted), *Take(rows, same)));
}

TEST_F(ParquetWriter, ManyThreadsWriteTheSameBytesAsOne) {
  const Schema schema = EveryType();
  const auto rows = RandomRows(schema, 10'000);
  const int threads = arrow::GetCpuThreadPoolCapacity();
  const auto write_with = [&](int capacity) {
    Ok(arrow::SetCpuThreadPoolCapacity(capacity));
    return std::pair{Write(schema, {rows, rows}), store_->Get(path_)};
  };
  EXPECT_TRUE(write_with(1) == write_with(4));
  Ok(arrow::SetCpuThreadPoolCapacity(threads));
}

TEST_F(ParquetWriter, WritesAFileWithNoRows) {
  EXPECT_EQ(Write(EveryType(), {}).record_count, 0);
  EXPECT_TRUE(Scan(EveryType()).empty());
}

TEST_F(ParquetWriter, PositionDeletesReadBackAndHaveWholePathsAsBounds) {
  const std::string folder = "file:///" + std::string(100, 'x');
  std::vector<DeletedRows> deletes = {{folder + "/a.parquet", {3, 4'000'000'000}},
                                      {folder + "/b.parquet", std::vector<uint32_t>(100'000)},
                                      {folder + "/c.parquet", {7}}};
  std::ranges::iota(deletes[1].rows, 1);
  const DataFile file = WritePositionDeletes(*store_, path_, deletes, Compression::kZstd);
  EXPECT_EQ(file.content, Content::kPositionDeletes);
  EXPECT_EQ(file.record_count, 100'003);
  EXPECT_EQ(file.metrics.at(FieldId{2147483546}).lower, deletes[0].data_path);
  EXPECT_EQ(file.metrics.at(FieldId{2147483546}).upper, deletes[2].data_path);
  EXPECT_EQ(file.metrics.at(FieldId{2147483545}).upper, ToBytes(int64_t{4'000'000'000}));

  std::map<std::string, std::vector<uint32_t>> read;
  ReadPositionDeletes(store_, path_, [&](std::string_view path, std::span<const int64_t> rows) {
    std::ranges::copy(rows, std::back_inserter(read[std::string(path)]));
  });
  ASSERT_EQ(read.size(), deletes.size());
  for (const auto& [path, rows] : deletes) EXPECT_EQ(read[path], rows);
}

}  // namespace
}  // namespace headwater::iceberg
