#include "codec/avro_file.h"

#define ZLIB_CONST
#include <zlib.h>

#include <format>
#include <memory>
#include <new>
#include <utility>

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

const std::string& SchemaOf(const Header& header) {
  const auto found = header.find("avro.schema");
  if (found == header.end()) FailMalformed("the header has no schema");
  return found->second;
}

Codec CodecOf(const Header& header) {
  const auto found = header.find("avro.codec");
  if (found == header.end() || found->second == "null") return Codec::kNull;
  if (found->second == "deflate") return Codec::kDeflate;
  throw Error(ErrorKind::kInput,
              std::format("the Avro codec \"{}\" is not supported", found->second),
              "Have its writer use deflate (gzip) or no compression.");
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

Header ReadFile(std::string_view bytes, const std::function<void(const Datum& record)>& visit) {
  if (!bytes.starts_with(kMagic)) FailMalformed("it is not an object container file");
  Decoder file(bytes.substr(kMagic.size()));
  Header header;
  file.Array([&] {
    const std::string key(file.Bytes());
    header[key] = file.Bytes();
  });
  const std::string_view marker = file.Fixed(kMarkerBytes);
  const auto schema = Schema::Parse(SchemaOf(header));
  const Codec codec = CodecOf(header);

  std::string inflated;
  while (!file.done()) {
    const int64_t records = file.Long();
    std::string_view data = file.Bytes();
    if (records < 0 || file.Fixed(kMarkerBytes) != marker) FailMalformed("a block is out of place");
    if (codec == Codec::kDeflate) data = inflated = Inflate(data);
    Decoder block(data);
    int64_t budget = kMaxValuesPerByte * (std::ssize(data) + kMarkerBytes);
    for (int64_t record = 0; record < records; ++record) {
      visit(Datum::Decode(*schema, block, budget));
    }
    if (!block.done()) FailMalformed("a block holds more than its records");
  }
  return header;
}

}  // namespace headwater::avro
