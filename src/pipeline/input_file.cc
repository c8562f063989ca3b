#include "pipeline/input_file.h"

#include <arrow/buffer.h>
#include <arrow/io/compressed.h>
#include <arrow/io/file.h>
#include <arrow/util/compression.h>
#include <fcntl.h>

#include <cstdio>
#include <map>
#include <utility>

#include "base/arrow_status.h"
#include "base/scratch_file.h"
#include "base/units.h"
#include "model/table_name.h"

namespace headwater {
namespace {

const std::map<std::string, InputFormat> kEndings = {
    {".csv", InputFormat::kCsv},          {".tsv", InputFormat::kCsv},
    {".json", InputFormat::kJsonLines},   {".jsonl", InputFormat::kJsonLines},
    {".ndjson", InputFormat::kJsonLines}, {".parquet", InputFormat::kParquet}};
const std::map<std::string, arrow::Compression::type> kCompressions = {
    {".gz", arrow::Compression::GZIP}, {".zst", arrow::Compression::ZSTD}};

[[noreturn]] void FailToRead(const std::string& name) {
  throw Error(ErrorKind::kInput, Error::FromErrno("cannot read " + name, errno).what(),
              "Name a file that this user can read.");
}

std::shared_ptr<arrow::io::RandomAccessFile> Open(const std::string& path,
                                                  const std::filesystem::path& scratch_folder) {
  const int descriptor = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) FailToRead(path);
  std::error_code ignored;
  if (path != "-" && std::filesystem::is_regular_file(path, ignored))
    return Ok(arrow::io::ReadableFile::Open(descriptor));

  const std::unique_ptr<FILE, int (*)(FILE*)> input(fdopen(descriptor, "r"), std::fclose);
  const int scratch = OpenScratchFile(scratch_folder);
  const auto copy = Ok(arrow::io::FileOutputStream::Open(scratch));
  std::string piece(kMiB, '\0');
  while (std::feof(input.get()) == 0) {
    const size_t size = std::fread(piece.data(), 1, piece.size(), input.get());
    if (std::ferror(input.get()) != 0) FailToRead(path);
    Ok(copy->Write(piece.data(), static_cast<int64_t>(size)));
  }
  return Ok(arrow::io::ReadableFile::Open(dup(scratch)));
}

}  // namespace

InputFile::InputFile(const std::string& path, const InputOptions& options,
                     const std::filesystem::path& scratch_folder)
    : name_(path == "-" ? "stdin" : path) {
  std::filesystem::path name = FoldCase(path);
  if (kCompressions.contains(name.extension())) {
    compression_ = name.extension();
    name = name.stem();
  }
  if (!options.format && !kEndings.contains(name.extension())) {
    throw Error(ErrorKind::kConfig, "the format of " + name_ + " is not known",
                "Add --format csv, jsonl or parquet.");
  }
  format_ = options.format ? *options.format : kEndings.at(name.extension());
  if (format_ == InputFormat::kParquet && !compression_.empty()) {
    throw Error(ErrorKind::kInput, name_ + " is Parquet that was compressed as a whole",
                "Decompress it first.");
  }
  delimiter_ = options.delimiter.value_or(name.extension() == ".tsv" ? '\t' : ',');
  file_ = Open(path, scratch_folder);
}

void InputFile::Read(int64_t max_bytes,
                     const std::function<void(const Records&, int64_t)>& take) const {
  bool reading = true;
  try {
    std::unique_ptr<arrow::util::Codec> codec;
    auto stream = Ok(arrow::io::RandomAccessFile::GetStream(file_, 0, Ok(file_->GetSize())));
    if (!compression_.empty()) {
      codec = Ok(arrow::util::Codec::Create(kCompressions.at(compression_)));
      stream = Ok(arrow::io::CompressedInputStream::Make(codec.get(), stream));
    }
    const NextRecords next = format_ == InputFormat::kParquet ? ReadParquet(file_, max_bytes)
                             : format_ == InputFormat::kCsv ? ReadCsv(stream, delimiter_, max_bytes)
                                                            : ReadJsonLines(stream, max_bytes);
    int64_t before = 0;
    while (const std::optional<Records> records = next()) {
      reading = false;
      take(*records, before);
      before += records->changes.size();
      reading = true;
    }
  } catch (const Error& error) {
    if (!reading || error.kind() != ErrorKind::kTransient) throw error.About(name_);
    throw Error(ErrorKind::kInput, name_ + ": " + error.what(),
                "Check that the file is whole, and compressed as its name says.");
  }
}

}  // namespace headwater
