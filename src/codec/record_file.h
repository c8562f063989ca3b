#pragma once

#include <arrow/io/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>

#include "codec/records.h"
#include "model/messages.h"

namespace headwater {

// The next records of a file, of about `max_bytes`, with their offsets and lines. There may be none
// yet; after the last it gives null. It throws an input error if the rest of the file is
// unreadable.
using NextMessages = std::function<std::shared_ptr<Messages>(int64_t max_bytes)>;

// For any format but Parquet. `head` is the first bytes of the input, which tell gzip and zstd.
NextMessages SplitStream(std::shared_ptr<arrow::io::InputStream> input, std::string_view head,
                         const FormatOptions& format);

// For rows that have their types. `open` is given the first `max_bytes`.
NextMessages SplitRecords(std::function<NextRecords(int64_t)> open);

NextMessages SplitParquet(std::shared_ptr<arrow::io::RandomAccessFile> input);

}  // namespace headwater
