#include "codec/avro_file.h"

#include <gtest/gtest.h>

#include <format>
#include <limits>
#include <random>

#include "base/error.h"

namespace headwater::avro {
namespace {

using namespace std::string_literals;

constexpr const char* kSchema = R"({"type": "record", "name": "row", "fields": [
  {"name": "n", "type": "long", "field-id": 7},
  {"name": "text", "type": ["null", "string"], "field-id": 3},
  {"name": "list", "type": {"type": "array", "items": "int", "element-id": 9}, "field-id": 5}]})";

std::string FileOfRows(int count, Codec codec) {
  FileWriter writer(kSchema, {{"ours", "a\0b"s}}, codec);
  for (int n = 0; n < count; ++n) {
    Encoder& out = writer.Append();
    out.Long(n);
    if (out.Present(n % 2 == 1)) out.Bytes(std::format("row {}", n));
    out.Array(std::vector(n % 3, -n), [&out](int item) { out.Long(item); });
  }
  return std::move(writer).Finish();
}

std::string FileOfOne(const std::string& schema, const std::string& record) {
  FileWriter writer(schema, {}, Codec::kNull);
  writer.Append().Fixed(record);
  return std::move(writer).Finish();
}

std::string Encoded(int64_t number) {
  Encoder out;
  out.Long(number);
  return out.bytes();
}

// The message of the input error, or nothing if the file reads.
std::string Refusal(const std::string& file) {
  try {
    ReadFile(file, [](const Datum&) {});
    return "";
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::kInput) << error.what();
    return error.what();
  }
}

TEST(AvroTest, EncodesNumbersAsTheSpecDoes) {
  EXPECT_EQ(Encoded(0), "\0"s);
  EXPECT_EQ(Encoded(-1), "\x01");
  EXPECT_EQ(Encoded(-64), "\x7f");
  EXPECT_EQ(Encoded(64), "\x80\x01");
  using Limits = std::numeric_limits<int64_t>;
  for (const int64_t n : {Limits::min(), Limits::max()}) EXPECT_EQ(Decoder(Encoded(n)).Long(), n);
  EXPECT_THROW(Decoder(std::string(11, '\xff')).Long(), Error);
}

TEST(AvroTest, ReadsBackManyBlocksAndTheHeader) {
  for (const Codec codec : {Codec::kNull, Codec::kDeflate}) {
    for (const int count : {0, 1, 50'000}) {
      int n = 0;
      const Header header = ReadFile(FileOfRows(count, codec), [&n](const Datum& row) {
        EXPECT_EQ(row.Field(7).Long(), n);
        EXPECT_EQ(row.Field(3).is_null() ? "" : row.Field(3).Bytes(),
                  n % 2 == 1 ? std::format("row {}", n) : "");
        EXPECT_EQ(row.Field(5).Items().size(), n % 3);
        ++n;
      });
      EXPECT_EQ(n, count);
      EXPECT_EQ(header.at("avro.schema"), kSchema);
      EXPECT_EQ(header.at("ours"), "a\0b"s);
    }
  }
}

TEST(AvroTest, ReadsWhatOnlyOtherWritersUse) {
  const std::string schema = R"({"type": "record", "name": "r", "namespace": "x", "fields": [
    {"name": "a", "type": {"type": "fixed", "name": "two", "size": 2}},
    {"name": "b", "type": ["x.two", "null"], "field-id": 1},
    {"name": "c", "type": {"type": "map", "values": "two"}, "field-id": 2},
    {"name": "d", "type": {"type": "enum", "name": "e", "symbols": ["p", "q"]}, "field-id": 3},
    {"name": "e", "type": {"type": "float"}, "field-id": 4}]})";
  const std::string map_in_sized_block = "\x01\x08\x02kvv\0"s;
  std::string record = "aa\0bb"s;
  record.append(map_in_sized_block).append("\x02\0\0\xc0\x3f"s);
  int visits = 0;
  ReadFile(FileOfOne(schema, record), [&visits](const Datum& row) {
    ++visits;
    EXPECT_EQ(row.Field(1).Bytes(), "bb");
    EXPECT_EQ(row.Field(2).Items()[0].Bytes(), "k");
    EXPECT_EQ(row.Field(2).Items()[1].Bytes(), "vv");
    EXPECT_EQ(row.Field(3).Long(), 1);
    EXPECT_EQ(row.Field(4).Double(), 1.5);
    EXPECT_TRUE(row.Field(99).is_null());
    EXPECT_THROW(row.Field(1).Long(), Error);
  });
  EXPECT_EQ(visits, 1);
}

TEST(AvroTest, RefusesCountsAndLengthsBeyondTheFile) {
  const std::string huge = Encoded(int64_t{1} << 60);
  EXPECT_NE(Refusal(FileOfOne(R"("bytes")", huge)), "");
  EXPECT_NE(Refusal(FileOfOne(R"({"type": "array", "items": "null"})", huge)), "");
  EXPECT_NE(Refusal(FileOfOne(R"(["null", "int"])", Encoded(2))), "");
}

TEST(AvroTest, RefusesEndlessSchemas) {
  EXPECT_NE(Refusal(FileOfOne(std::string(9999, '[') + std::string(9999, ']'), "")), "");
  EXPECT_NE(Refusal(FileOfOne(
                R"({"type": "record", "name": "r", "fields": [{"name": "a", "type": "r"}]})", "")),
            "");
}

TEST(AvroTest, NamesAnUnknownCodec) {
  std::string file = FileOfRows(1, Codec::kDeflate);
  file.replace(file.find("deflate"), 7, "squeeze");
  EXPECT_TRUE(Refusal(file).contains("squeeze"));
}

TEST(AvroTest, DamageGivesNothingButInputErrors) {
  std::mt19937 random(1);
  for (const Codec codec : {Codec::kNull, Codec::kDeflate}) {
    const std::string file = FileOfRows(40, codec);
    const size_t header_bytes = FileOfRows(0, codec).size();
    for (size_t size = 0; size < file.size(); ++size) {
      EXPECT_EQ(Refusal(file.substr(0, size)).empty(), size == header_bytes);
    }
    for (int round = 0; round < 2000; ++round) {
      std::string damaged = file;
      damaged[random() % file.size()] = static_cast<char>(random());
      Refusal(damaged);
    }
  }
}

}  // namespace
}  // namespace headwater::avro
