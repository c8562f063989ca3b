#include "codec/record_file.h"

#include <arrow/io/compressed.h>
#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <arrow/util/compression.h>
#include <arrow/util/io_util.h>

#include <algorithm>
#include <format>
#include <set>
#include <utility>

#include "base/arrow_status.h"
#include "codec/avro_file.h"
#include "codec/avro_values.h"
#include "codec/csv_values.h"
#include "codec/record_bounds.h"
#include "codec/records.h"

namespace headwater {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr int64_t kFirstRead = 16 * kKiB;  // Most files are small.

// A file's bytes, decompressed.
class Input {
 public:
  Input(std::shared_ptr<arrow::io::InputStream> stream, std::string_view head)
      : stream_(std::move(stream)) {
    const bool is_gzip = head.starts_with("\x1F\x8B");
    if (!is_gzip && !head.starts_with("\x28\xB5\x2F\xFD")) return;
    codec_ = Ok(
        arrow::util::Codec::Create(is_gzip ? arrow::Compression::GZIP : arrow::Compression::ZSTD));
    stream_ = Ok(arrow::io::CompressedInputStream::Make(codec_.get(), stream_));
  }

  // Reads once, and leaves padding after the bytes.
  void AppendTo(std::string& bytes, int64_t most) {
    const int64_t wanted = std::min(most, next_read_);
    const size_t size = bytes.size();
    bytes.resize_and_overwrite(size + wanted + Messages::kPadding,
                               [&](char*, size_t) { return size + wanted; });
    const arrow::Result<int64_t> count = stream_->Read(wanted, bytes.data() + size);
    if (codec_ && !count.ok() && arrow::internal::ErrnoFromStatus(count.status()) == 0)
      FailRecord("its compressed data is damaged or cut short", "Copy it again.");
    bytes.resize(size + Ok(count));
    ended_ = *count == 0;
    if (*count == wanted) next_read_ = std::max(next_read_, std::min(16 * wanted, most));
  }

  bool ended() const { return ended_; }

 private:
  std::unique_ptr<arrow::util::Codec> codec_;
  std::shared_ptr<arrow::io::InputStream> stream_;
  int64_t next_read_ = kFirstRead;
  bool ended_ = false;
};

constexpr int64_t kMaxTitleRows = 8;

class TextFile {
 public:
  TextFile(Input input, FormatOptions format)
      : input_(std::move(input)), format_(std::move(format)) {}

  std::shared_ptr<Messages> Next(int64_t max_bytes) {
    if (is_lost_) throw OversizedRecord();
    if (input_.ended()) return nullptr;
    auto out = std::make_shared<Messages>();
    out->bytes = std::exchange(rest_, {});
    input_.AppendTo(out->bytes, max_bytes);
    std::string_view text = out->bytes;
    if (!begun_) Begin(text);
    while (begun_ && Cut(text, *out)) {
    }
    rest_ = text;
    // A small file must not keep the room that a large read takes.
    if (2 * out->bytes.size() < out->bytes.capacity()) {
      std::string roomy;
      roomy.swap(out->bytes);
      out->Keep(roomy);
    }
    out->header = header_;
    return out;
  }

 private:
  bool is(MessageFormat format) const { return format_.format == format; }

  void Begin(std::string_view text) {
    if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
    if (text.find_first_not_of("[ \t\r\n") == std::string_view::npos && !input_.ended() &&
        std::ssize(text) < kFirstRead)
      return;
    begun_ = true;
    if (is(MessageFormat::kRaw)) return;
    if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF") ||
        (!is(MessageFormat::kYson) && text.substr(0, 2).contains('\0')))
      FailRecord("it is not UTF-8 text, and may be UTF-16",
                 "Save it as UTF-8, or convert it with iconv.");
    if (text.starts_with("PAR1") || text.starts_with("Obj\1") || text.starts_with("PK\3\4"))
      FailRecord("it is not text, but Parquet, Avro, a zip file or a workbook",
                 "Check the table's `format` and `path`.");
    if (text.contains('\r') && !text.contains('\n')) line_end_ = '\r';
    has_documents_ =
        is(MessageFormat::kYson) || (!is(MessageFormat::kCsv) && HasJsonDocuments(text));
  }

  void Advance(std::string_view& text, size_t size, bool is_one_line = false) {
    if (!is_one_line) line_ += std::ranges::count(text.substr(0, size), '\n');
    text.remove_prefix(size);
  }

  // Takes one record, or what stands between two. False if it needs more text.
  bool Cut(std::string_view& text, Messages& out) {
    if (text.empty()) return false;
    if (skips_line_) {
      skips_line_ = !text.contains('\n');
      Advance(text, skips_line_ ? text.size() : text.find('\n') + 1);
      return true;
    }
    if (!is(MessageFormat::kRaw)) {
      // Files that were joined with cat have a mark each.
      const std::string_view between = has_documents_            ? " \t\r\n[],;"
                                       : is(MessageFormat::kCsv) ? "\r\n"
                                                                 : " \t\r\n";
      const size_t skipped = text.starts_with(kByteOrderMark) ? kByteOrderMark.size()
                                                              : text.find_first_not_of(between);
      Advance(text, std::min(skipped, text.size()));
      if (skipped > 0) return true;
    }
    const std::optional<size_t> end = FindEnd(text);
    if (end.value_or(text.size()) > kMaxRecordBytes) {
      is_lost_ = has_documents_;
      if (is_lost_) return false;
      out.faults.emplace(offset_, OversizedRecord());
      Add(text.substr(0, kKeptOfOversized), out);
      skips_line_ = true;
      return true;
    }
    if (!end) return false;
    std::string_view record = text.substr(0, *end);
    if (record.ends_with('\r') && !is(MessageFormat::kRaw)) record.remove_suffix(1);
    if (!is(MessageFormat::kCsv) || !TakesAsHeader(record)) Add(record, out);
    Advance(text, *end, /*is_one_line=*/!has_documents_ && !is(MessageFormat::kCsv));
    if (text.starts_with('\n')) Advance(text, 1);
    return true;
  }

  std::optional<size_t> FindEnd(std::string_view text) const {
    if (is(MessageFormat::kCsv)) return FindCsvRowEnd(text, format_.delimiter, input_.ended());
    if (has_documents_) return FindDocumentEnd(text, is(MessageFormat::kYson), input_.ended());
    const size_t end = text.find(line_end_);
    return end != std::string_view::npos || input_.ended()
               ? std::optional(std::min(end, text.size()))
               : std::nullopt;
  }

  void Add(std::string_view record, Messages& out) {
    // A line names only the first record that begins on it.
    const bool shares_line = std::exchange(last_line_, line_) == line_;
    out.list.push_back({.offset = offset_++,
                        .line = shares_line ? 0 : line_,
                        .value = {static_cast<uint32_t>(record.data() - out.bytes.data()),
                                  static_cast<int32_t>(record.size())}});
  }

  bool TakesAsHeader(std::string_view row) {
    constexpr const char* kRemedy = "Remove any rows above the header, or name the `delimiter`.";
    if (!format_.header.empty() ||
        (!header_.empty() && (header_.size() > 1 || offset_ > kMaxTitleRows)))
      return false;
    if (row.find_first_not_of(format_.delimiter) == std::string_view::npos) return true;
    Document document;
    const Value& fields = ParseCsvFields(row, format_.delimiter, document);
    const bool is_first = header_.empty();
    if (is_first ? fields.size == 2 && row.find_first_of(",;\t|") != std::string_view::npos
                 : fields.size > 2)
      FailRecord(
          "its first row is a single field, so it is a title or the file has another delimiter",
          kRemedy);
    if (!is_first) return false;
    std::set<std::string_view> names;
    for (const Value& field : fields.items()) {
      if (!field.text.empty() && !header_.empty() && header_.back().empty())
        FailRecord(std::format("column {} has no name", header_.size()),
                   "Name it, and remove any rows above the header.");
      if (!field.text.empty() && !names.insert(field.text).second)
        FailRecord(std::format("it has two columns named \"{}\"", field.text),
                   "Name each column once.");
      header_.emplace_back(field.text);
    }
    if (names.size() == 1 && header_.size() > 1)
      FailRecord("its first row has a single name, so it is a title", kRemedy);
    return true;
  }

  Input input_;
  FormatOptions format_;
  std::string rest_;
  std::vector<std::string> header_;
  int64_t offset_ = 0;
  int64_t line_ = 1;
  int64_t last_line_ = 0;
  bool begun_ = false;
  bool has_documents_ = false;
  bool skips_line_ = false;
  bool is_lost_ =
      false;  // In a record that is too large, and whose line does not say where it ends.
  char line_end_ = '\n';
};

class AvroFile {
 public:
  explicit AvroFile(Input input) : input_(std::move(input)) {}

  std::shared_ptr<Messages> Next(int64_t max_bytes) {
    constexpr int64_t kMaxHeaderBytes = 4 * kMiB;
    constexpr int64_t kBlockHeadBytes = 20;
    if (!container_) {
      avro::Decoder file = Read(kMaxHeaderBytes);
      schema_ = avro::Schema::Parse(container_.emplace(file).schema());
      begin_ = bytes_.size() - file.rest().size();
    }
    auto out = std::make_shared<Messages>(Messages{.header = {container_->schema()}});
    while (std::ssize(out->bytes) + std::ssize(out->list) < max_bytes &&
           !Read(kBlockHeadBytes).done()) {
      const int64_t size = avro::Container::SizeOfBlock(Read(kBlockHeadBytes));
      avro::Decoder file = Read(size);
      container_->ReadBlock(file, [&](avro::Decoder& block, int64_t&) {
        const std::string_view before = block.rest();
        document_.Clear();
        avro::ReadValue(*schema_, block, document_);
        out->list.push_back(
            {.offset = offset_++,
             .value = out->Keep(before.substr(0, before.size() - block.rest().size()))});
      });
      begin_ += size;
    }
    return out->list.empty() ? nullptr : out;
  }

 private:
  // The next bytes: at least so many, if there are.
  avro::Decoder Read(int64_t size) {
    while (std::ssize(bytes_) - begin_ < size && !input_.ended()) {
      bytes_.erase(0, std::exchange(begin_, 0));
      input_.AppendTo(bytes_, 4 * kMiB);
    }
    return avro::Decoder(std::string_view(bytes_).substr(begin_));
  }

  Input input_;
  std::string bytes_;
  int64_t begin_ = 0;
  std::optional<avro::Container> container_;
  std::shared_ptr<const avro::Schema> schema_;
  Document document_;
  int64_t offset_ = 0;
};

}  // namespace

NextMessages SplitStream(std::shared_ptr<arrow::io::InputStream> input, std::string_view head,
                         const FormatOptions& format) {
  Input bytes(std::move(input), head);
  if (format.is_avro())
    return std::bind_front(&AvroFile::Next, std::make_shared<AvroFile>(std::move(bytes)));
  return std::bind_front(&TextFile::Next, std::make_shared<TextFile>(std::move(bytes), format));
}

NextMessages SplitRecords(std::function<NextRecords(int64_t)> open) {
  return [open = std::move(open), next = NextRecords(),
          offset = int64_t{0}](int64_t max_bytes) mutable -> std::shared_ptr<Messages> {
    if (!next) next = open(max_bytes);
    std::optional<Records> records = next();
    if (!records) return nullptr;
    auto out = std::make_shared<Messages>(
        Messages{.schema = std::move(records->schema), .rows = records->changes.rows});
    out->list.resize(out->rows->num_rows());
    for (Message& message : out->list) message.offset = offset++;
    return out;
  };
}

NextMessages SplitParquet(std::shared_ptr<arrow::io::RandomAccessFile> input) {
  return SplitRecords([input = std::move(input)](int64_t max_bytes) {
    return ReadParquet(input, max_bytes, /*cuts_times=*/true);
  });
}

}  // namespace headwater
