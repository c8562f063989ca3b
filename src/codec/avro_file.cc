#include "codec/avro_file.h"

#include <arrow/buffer.h>
#include <arrow/io/compressed.h>
#include <arrow/io/memory.h>
#include <arrow/util/compression.h>

#define ZLIB_CONST
#include <zlib.h>

#include <bit>
#include <cstring>
#include <format>
#include <memory>
#include <new>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/random.h"
#include "base/units.h"

namespace headwater::avro {
namespace {

constexpr std::string_view kMagic = "Obj\1";
constexpr int64_t kMarkerBytes = 16;
constexpr int64_t kBlockBytes = 256 * kKiB;

// Far beyond what any writer makes, so they only keep damage from using up memory or time.
constexpr int64_t kMaxBlockBytes = 64 * kMiB;
constexpr int64_t kMaxValuesPerByte = 8;

constexpr int kRawDeflate = -MAX_WBITS;
constexpr int kMemoryLevel = 8;

using StreamCloser = std::unique_ptr<z_stream, int (*)(z_stream*)>;

z_stream StreamOver(std::string_view bytes) {
  return {.next_in = reinterpret_cast<const Bytef*>(bytes.data()),
          .avail_in = static_cast<uInt>(bytes.size())};
}

// Makes `out` this long, and has the stream fill the rest of it.
void GrowOutput(z_stream& stream, std::string& out, size_t size) {
  out.resize(size);
  stream.next_out = reinterpret_cast<Bytef*>(out.data()) + stream.total_out;
  stream.avail_out = size - stream.total_out;
}

std::string Deflate(std::string_view bytes) {
  z_stream stream = StreamOver(bytes);
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kRawDeflate, kMemoryLevel,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  const StreamCloser closer(&stream, deflateEnd);
  std::string out;
  GrowOutput(stream, out, deflateBound(&stream, bytes.size()));
  const int status = deflate(&stream, Z_FINISH);
  Assert(status == Z_STREAM_END, "deflate fits in its bound");
  out.resize(stream.total_out);
  return out;
}

std::string Inflate(std::string_view bytes) {
  z_stream stream = StreamOver(bytes);
  if (inflateInit2(&stream, kRawDeflate) != Z_OK) throw std::bad_alloc();
  const StreamCloser closer(&stream, inflateEnd);
  std::string out;
  int status = Z_OK;
  while (status == Z_OK) {
    if (stream.avail_out == 0) {
      if (std::ssize(out) >= kMaxBlockBytes) FailMalformed("a block is too large");
      GrowOutput(stream, out, out.empty() ? 4 * kKiB : 2 * out.size());
    }
    status = inflate(&stream, Z_NO_FLUSH);
  }
  if (status == Z_MEM_ERROR) throw std::bad_alloc();
  if (status != Z_STREAM_END) FailMalformed("a block does not inflate");
  out.resize(stream.total_out);
  return out;
}

std::string Decompress(arrow::Compression::type type, std::string_view bytes) {
  const auto codec = Ok(arrow::util::Codec::Create(type));
  const auto input = Ok(arrow::io::CompressedInputStream::Make(
      codec.get(),
      std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(bytes))));
  for (std::string out; std::ssize(out) < kMaxBlockBytes;) {
    const auto more = input->Read(kBlockBytes);
    if (!more.ok()) FailMalformed("a block does not decompress");
    if ((*more)->size() == 0) return out;
    out += std::string_view(**more);
  }
  FailMalformed("a block is too large");
}

// It begins with its length, and is followed by the CRC-32 of what it holds.
std::string Unsnap(std::string_view bytes) {
  const auto* const data = reinterpret_cast<const uint8_t*>(bytes.data());
  const int64_t size = std::ssize(bytes) - 4;
  int64_t length = 0;
  for (int at = 0; at < std::min<int64_t>(size, 5) && (at == 0 || data[at - 1] >= 0x80); ++at)
    length |= int64_t{data[at] & 0x7f} << (7 * at);
  if (size <= 0 || length > kMaxBlockBytes) FailMalformed("a block is too large, or cut");
  std::string out(length, '\0');
  auto* const to = reinterpret_cast<uint8_t*>(out.data());
  uint32_t checksum = 0;
  std::memcpy(&checksum, data + size, sizeof checksum);
  if (!Ok(arrow::util::Codec::Create(arrow::Compression::SNAPPY))
           ->Decompress(size, data, length, to)
           .ok() ||
      crc32(0, to, length) != std::byteswap(checksum))
    FailMalformed("a block does not decompress");
  return out;
}

}  // namespace

FileWriter::FileWriter(std::string_view schema, Header header, Codec codec)
    : codec_(codec), marker_(std::format("{:016x}", RandomId())) {
  header["avro.schema"] = schema;
  header["avro.codec"] = codec == Codec::kDeflate ? "deflate" : "null";
  file_.Fixed(kMagic);
  file_.Array(header, [this](const auto& entry) {
    file_.Bytes(entry.first);
    file_.Bytes(entry.second);
  });
  file_.Fixed(marker_);
}

Encoder& FileWriter::Append() {
  if (std::ssize(block_.bytes()) >= kBlockBytes) FlushBlock();
  ++block_records_;
  return block_;
}

std::string FileWriter::Finish() && {
  if (block_records_ > 0) FlushBlock();
  return file_.bytes();
}

void FileWriter::FlushBlock() {
  file_.Long(std::exchange(block_records_, 0));
  file_.Bytes(codec_ == Codec::kDeflate ? Deflate(block_.bytes()) : block_.bytes());
  file_.Fixed(marker_);
  block_.Clear();
}

Container::Container(Decoder& file) {
  if (!file.rest().starts_with(kMagic)) FailMalformed("it is not an object container file");
  file.Fixed(kMagic.size());
  file.Array([&] {
    const std::string key(file.Bytes());
    header_[key] = file.Bytes();
  });
  marker_ = file.Fixed(kMarkerBytes);
  if (!header_.contains("avro.schema")) FailMalformed("the header has no schema");
  const std::string codec = header_.contains("avro.codec") ? header_.at("avro.codec") : "null";
  if (codec == "deflate") {
    unpack_ = Inflate;
  } else if (codec == "snappy") {
    unpack_ = Unsnap;
  } else if (codec == "zstandard" || codec == "bzip2") {
    unpack_ = std::bind_front(
        Decompress, codec == "bzip2" ? arrow::Compression::BZ2 : arrow::Compression::ZSTD);
  } else if (codec != "null") {
    throw Error(ErrorKind::kInput, std::format("the Avro codec \"{}\" is not supported", codec),
                "Have its writer use deflate (gzip), snappy, zstandard, bzip2 or no compression.");
  }
}

int64_t Container::SizeOfBlock(Decoder file) {
  const size_t before = file.rest().size();
  file.Long();
  const int64_t size = file.Long();
  if (size < 0 || size > kMaxBlockBytes) FailMalformed("a block is too large");
  return static_cast<int64_t>(before - file.rest().size()) + size + kMarkerBytes;
}

void Container::ReadBlock(Decoder& file, const ReadRecord& read) const {
  const int64_t records = file.Long();
  std::string_view data = file.Bytes();
  if (records < 0 || file.Fixed(kMarkerBytes) != marker_) FailMalformed("a block is out of place");
  std::string unpacked;
  if (unpack_) data = unpacked = unpack_(data);
  Decoder block(data);
  int64_t budget = kMaxValuesPerByte * (std::ssize(data) + kMarkerBytes);
  if (records > budget) FailMalformed("it counts more values than it holds");
  for (int64_t record = 0; record < records; ++record) read(block, budget);
  if (!block.done()) FailMalformed("a block holds more than its records");
}

Header ReadFile(std::string_view bytes, const std::function<void(const Datum& record)>& visit) {
  Decoder file(bytes);
  const Container container(file);
  const auto schema = Schema::Parse(container.schema());
  while (!file.done()) {
    container.ReadBlock(file, [&](Decoder& block, int64_t& budget) {
      visit(Datum::Decode(*schema, block, budget));
    });
  }
  return container.header();
}

}  // namespace headwater::avro
