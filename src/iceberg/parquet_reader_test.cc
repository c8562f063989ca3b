#include "iceberg/parquet_reader.h"

#include <arrow/compute/cast.h>
#include <arrow/io/memory.h>
#include <gmock/gmock.h>
#include <parquet/arrow/writer.h>

#include <algorithm>
#include <future>

#include "base/error.h"
#include "base/units.h"
#include "iceberg/parquet_testing.h"

namespace headwater::iceberg {
namespace {

using BatchPtr = std::shared_ptr<arrow::RecordBatch>;

class ParquetReading : public ParquetTest {
 protected:
  // With repeats, and as dense or sparse as chance has it.
  std::vector<uint32_t> RandomRowNumbers(int64_t rows) {
    std::vector<uint32_t> numbers(std::array{1, 3, 30, 3000}[random_() % 4]);
    for (uint32_t& number : numbers) number = random_() % rows;
    if (random_() % 2 == 0) numbers[0] = random_() % 2 == 0 ? 0 : rows - 1;
    std::ranges::sort(numbers);
    return numbers;
  }

  void ExpectFileHolds(const Schema& schema, const BatchPtr& rows) {
    const BatchPtr scanned = Concatenate(Scan(schema));
    ASSERT_TRUE(Same(*scanned, *rows));
    const ParquetReader reader(store_, path_);
    for (int i = 0; i < 4; ++i) {
      const std::vector<uint32_t> wanted = RandomRowNumbers(rows->num_rows());
      ASSERT_TRUE(Same(*reader.Fetch(schema.fields, wanted), *Take(scanned, wanted)));
    }
  }

  // As Arrow's own writer does it, with its schema stored.
  void WriteForeign(const Schema& schema, const arrow::ArrayVector& columns,
                    parquet::WriterProperties::Builder& properties, int64_t group_rows) {
    arrow::FieldVector fields;
    for (size_t i = 0; i < columns.size(); ++i) {
      const std::string id = std::to_string(std::to_underlying(schema.fields[i].id));
      fields.push_back(arrow::field("renamed" + id, columns[i]->type(), /*nullable=*/true,
                                    arrow::key_value_metadata({"PARQUET:field_id"}, {id})));
    }
    const auto sink = Ok(arrow::io::BufferOutputStream::Create());
    Ok(parquet::arrow::WriteTable(
        *arrow::Table::Make(arrow::schema(fields), columns), arrow::default_memory_pool(), sink,
        group_rows, properties.build(),
        parquet::ArrowWriterProperties::Builder().store_schema()->build()));
    store_->Replace(path_, std::string_view(*Ok(sink->Finish())));
  }

  void ExpectUnreadable(const std::function<void()>& read) {
    try {
      read();
      ADD_FAILURE() << "nothing was thrown";
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::kInput);
      EXPECT_THAT(error.what(), testing::HasSubstr("rows.parquet"));
      EXPECT_NE(error.remedy(), "");
    }
  }
};

TEST_F(ParquetReading, FetchAndScanReturnWhatWasWritten) {
  const Schema schema = EveryType();
  int round = 0;
  for (const int64_t count : {1, 2, 255, 256, 257, 512, 1000, 2000, 3000, 5000, 9000, 12'000}) {
    SCOPED_TRACE(count);
    const BatchPtr rows = RandomRows(schema, count + 3)->Slice(3);
    arrow::RecordBatchVector slices;
    for (int64_t begin = 0; begin < count; begin += slices.back()->num_rows()) {
      slices.push_back(rows->Slice(begin, static_cast<int64_t>(random_() % (count + 1))));
    }
    Write(schema, slices, static_cast<Compression>(round++ % 4));
    ExpectFileHolds(schema, rows);
  }
}

TEST_F(ParquetReading, ReadsTheFilesOfOtherWriters) {
  const Schema schema = EveryType();
  for (int round = 0; round < 16; ++round) {
    SCOPED_TRACE(round);
    parquet::WriterProperties::Builder properties;
    properties.data_pagesize(500)->write_batch_size(50)->dictionary_pagesize_limit(1000);
    properties.compression(std::array{arrow::Compression::SNAPPY, arrow::Compression::LZ4,
                                      arrow::Compression::ZSTD}[round % 3]);
    if (round % 2 == 0) properties.disable_write_page_index();
    if (round / 8 == 0) properties.disable_dictionary();
    if (round / 4 % 2 == 0) properties.data_page_version(parquet::ParquetDataPageVersion::V2);
    const BatchPtr rows = RandomRows(schema, 1200);
    WriteForeign(schema, rows->columns(), properties, /*group_rows=*/300 + 100 * round);
    ExpectFileHolds(schema, rows);
  }
}

TEST_F(ParquetReading, ReadsEncodingsThatWeDoNotWrite) {
  using enum parquet::Encoding::type;
  for (const auto& [type, encoding] : {std::pair{"long", DELTA_BINARY_PACKED},
                                       {"double", BYTE_STREAM_SPLIT},
                                       {"string", DELTA_BYTE_ARRAY},
                                       {"binary", DELTA_LENGTH_BYTE_ARRAY}}) {
    SCOPED_TRACE(type);
    const Schema schema = MakeSchema({std::string(type) + "!"});
    const BatchPtr rows = RandomRows(schema, 700);
    parquet::WriterProperties::Builder properties;
    properties.disable_dictionary()->encoding(encoding);
    WriteForeign(schema, rows->columns(), properties, /*group_rows=*/300);
    ExpectFileHolds(schema, rows);
  }
}

TEST_F(ParquetReading, FetchesHundredsOfColumnsAndReportsDamageInAny) {
  const Schema schema = MakeSchema(std::vector<std::string>(200, "uuid!"));
  const BatchPtr rows = RandomRows(schema, 600);
  Write(schema, {rows}, Compression::kNone);
  ExpectFileHolds(schema, rows);

  std::string bytes = *store_->Get(path_);
  const std::string_view cell = CellBytes(*rows->column_data(150), 599);
  for (size_t at = bytes.find(cell); at < bytes.size() * 9 / 10; at = bytes.find(cell, at)) {
    bytes[at] ^= 1;
  }
  store_->Replace(path_, bytes);
  ExpectUnreadable([&] { ParquetReader(store_, path_).Fetch(schema.fields, std::array{599U}); });
}

// A page's header has no checksum.
TEST_F(ParquetReading, AWrongCountInAPageHeaderNeverShiftsRows) {
  // In Thrift: the header's struct begins, and its first field is 256.
  constexpr std::string_view kCount = "\x1C\x15\x80\x04";
  for (const char* type : {"long!", "long", "uuid", "boolean!", "decimal(18, 0)!"}) {
    for (int round = 0; round < 4; ++round) {
      const Schema schema = KeyedBy(type);
      Write(schema, {RandomRows(schema, 1000)});
      const ParquetReader reader(store_, path_);
      const std::string intact = *store_->Get(path_);
      const size_t at = intact.find(kCount);
      ASSERT_NE(at, std::string::npos);
      for (const std::string_view wrong : {"\xF0\x03", "\x82\x04", "\x90\x04"}) {
        SCOPED_TRACE(testing::Message() << type << ", round " << round);
        store_->Replace(path_, std::string(intact).replace(at + 2, 2, wrong));
        std::vector<uint32_t> wanted;
        for (uint32_t row = 0; row < 800; row += 3) wanted.push_back(row);
        ExpectUnreadable([&] { reader.Fetch(schema.fields, wanted); });
        ExpectUnreadable([&] { Scan(schema); });
      }
    }
  }
}

// Other writers leave out checksums, so damage reaches the decoders.
TEST_F(ParquetReading, AFetchStaysWithinDamagedPages) {
  const Schema schema = MakeSchema({"binary"});
  const BatchPtr rows = MakeRows<arrow::BinaryBuilder>(
      schema, 40, [](int64_t row) { return std::to_string(row % 5); });
  for (const bool dictionary : {false, true}) {
    parquet::WriterProperties::Builder properties;
    if (!dictionary) properties.disable_dictionary();
    WriteForeign(schema, rows->columns(), properties, /*group_rows=*/40);
    const ParquetReader reader(store_, path_);
    const std::string intact = *store_->Get(path_);
    int refused = 0;
    for (size_t at = 4; at < 250; ++at) {
      std::string bytes = intact;
      bytes[at] ^= 0x17;
      store_->Replace(path_, bytes);
      try {
        Ok(reader.Fetch(schema.fields, std::array{0U, 17U, 39U})->ValidateFull());
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), testing::HasSubstr("rows.parquet"));
        ++refused;
      }
    }
    EXPECT_GT(refused, 10);
  }
}

TEST_F(ParquetReading, ReadsAValueFarLargerThanAPage) {
  const Schema schema = MakeSchema({"binary"});
  const BatchPtr rows = MakeRows<arrow::BinaryBuilder>(
      schema, 3, [&](int64_t row) { return RandomBytes(row == 1 ? 3 * kMiB : 1); });
  Write(schema, {rows});
  EXPECT_TRUE(Same(*Concatenate(Scan(schema)), *rows));
  EXPECT_TRUE(
      Same(*ParquetReader(store_, path_).Fetch(schema.fields, std::array{1U}), *rows->Slice(1, 1)));
}

TEST_F(ParquetReading, ConvertsOtherArrowLayouts) {
  const Schema schema = MakeSchema({"string!", "list<string>!"});
  const BatchPtr rows = RandomRows(schema, 500);
  parquet::WriterProperties::Builder properties;
  WriteForeign(schema,
               {Ok(arrow::compute::Cast(*rows->column(0), arrow::large_utf8())),
                Ok(arrow::compute::Cast(*rows->column(1), arrow::large_list(arrow::large_utf8())))},
               properties, /*group_rows=*/500);
  ExpectFileHolds(schema, rows);
}

TEST_F(ParquetReading, FindsColumnsByIdAndFillsInMissingOnes) {
  const Schema written = MakeSchema({"int!", "string!"});
  const BatchPtr rows = RandomRows(written, 600);
  Write(written, {rows});

  Schema wanted = MakeSchema({"long", "string", "list<int>"});
  std::ranges::reverse(wanted.fields);
  wanted.fields[1].name = "renamed";
  ExpectFileHolds(
      wanted, arrow::RecordBatch::Make(
                  ToArrow(wanted), 600,
                  {Ok(arrow::MakeArrayOfNull(ToArrow(wanted.fields[0].type), 600)), rows->column(1),
                   Ok(arrow::compute::Cast(*rows->column(0), arrow::int64()))}));
}

TEST_F(ParquetReading, NeedsNeitherFieldsNorRows) {
  const Schema schema = EveryType();
  const BatchPtr rows = RandomRows(schema, 10);
  Write(schema, {rows});
  const ParquetReader reader(store_, path_);
  EXPECT_EQ(Scan(Schema{}).at(0)->num_rows(), 10);
  EXPECT_EQ(reader.Fetch({}, std::array{1U, 2U})->num_rows(), 2);
  EXPECT_TRUE(Same(*reader.Fetch(schema.fields, {}), *rows->Slice(0, 0)));
}

TEST_F(ParquetReading, ThreadsShareAReader) {
  const Schema schema = EveryType();
  const BatchPtr rows = RandomRows(schema, 2000);
  Write(schema, {rows});
  const ParquetReader reader(store_, path_);
  const std::array wanted = {0U, 700U, 1999U};
  std::vector<std::future<BatchPtr>> fetches(4);
  for (auto& fetch : fetches) {
    fetch = std::async(std::launch::async, [&] { return reader.Fetch(schema.fields, wanted); });
  }
  for (auto& fetch : fetches) EXPECT_TRUE(Same(*fetch.get(), *Take(rows, wanted)));
}

TEST_F(ParquetReading, ScanHoldsLittleOfALargeRowGroup) {
  const Schema schema = MakeSchema({"binary"});
  // Once plain, and once as a dictionary, whose size in the file says little.
  for (const int64_t distinct : {48'000, 5}) {
    Write(schema,
          {MakeRows<arrow::BinaryBuilder>(
              schema, 48'000, [&](int64_t row) { return std::format("{:1000}", row % distinct); })},
          Compression::kNone);
    const int64_t before = arrow::default_memory_pool()->bytes_allocated();
    const auto next = ParquetReader(store_, path_).Scan(schema.fields);
    int64_t rows = 0;
    while (const BatchPtr batch = next()) {
      rows += batch->num_rows();
      EXPECT_LE(BytesOf(*batch), 9 * kMiB);
      EXPECT_LE(arrow::default_memory_pool()->bytes_allocated() - before, 20 * kMiB);
    }
    EXPECT_EQ(rows, 48'000);
    EXPECT_EQ(next(), nullptr);
  }
}

TEST_F(ParquetReading, ADamagedPageFailsOnlyThoseWhoNeedIt) {
  const Schema schema = KeyedBy("uuid");
  const BatchPtr rows = MakeRows<arrow::FixedSizeBinaryBuilder>(
      schema, 2000, [&](int64_t) { return RandomBytes(16); });
  Write(schema, {rows});
  std::string bytes = *store_->Get(path_);
  bytes.at(bytes.find(CellBytes(*rows->column_data(0), 1000))) ^= 1;
  store_->Replace(path_, bytes);

  const ParquetReader reader(store_, path_);
  const std::array around = {0U, 700U, 1300U, 1999U};
  EXPECT_TRUE(Same(*reader.Fetch(schema.fields, around), *Take(rows, around)));
  ExpectUnreadable([&] { reader.Fetch(schema.fields, std::array{1001U}); });
  ExpectUnreadable([&] { Scan(schema); });
}

TEST_F(ParquetReading, NamesAFileThatItCannotRead) {
  const Schema schema = MakeSchema({"string!"});
  ExpectUnreadable([&] { Scan(schema); });

  Write(schema, {RandomRows(schema, 1000)});
  const ParquetReader reader(store_, path_);
  ExpectUnreadable([&] { reader.Fetch(schema.fields, std::array{1000U}); });
  ExpectUnreadable([&] { Scan(MakeSchema({"list<int>"})); });
  ExpectUnreadable([&] { ReadPositionDeletes(store_, path_, [](auto, auto) {}); });

  const std::string bytes = *store_->Get(path_);
  for (const size_t size : {bytes.size() / 10, size_t{0}}) {
    store_->Replace(path_, bytes.substr(0, size));
    ExpectUnreadable([&] { Scan(schema); });
    ExpectUnreadable([&] { reader.Fetch(schema.fields, std::array{999U}); });
    ExpectUnreadable([&] {
      const auto next = reader.Scan(schema.fields);
      while (next()) continue;
    });
  }
}

}  // namespace
}  // namespace headwater::iceberg
