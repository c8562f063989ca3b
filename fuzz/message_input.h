#pragma once

#include <arrow/io/memory.h>

#include <memory>
#include <string_view>

#include "codec/message_decoder.h"
#include "codec/record_file.h"
#include "fuzzing.h"

namespace headwater {

// Reads the input as a file, a few records at a time, under the columns that those before left.
inline void DecodeFile(std::string_view input, const DecodeRules& rules) {
  constexpr int64_t kBytesAtOnce = 512;
  const auto bytes =
      std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(input));
  const NextMessages next = SplitStream(bytes, /*head=*/"", rules.format);
  Schema known;
  while (const std::shared_ptr<const Messages> messages = next(kBytesAtOnce)) {
    const Portion portion{.origin = "input", .store = messages, .messages = messages->list};
    const Decoded decoded = Decode({&portion, 1}, {}, known, rules);
    Ok(decoded.changes.rows->ValidateFull());
    Assert(decoded.changes.rows->num_rows() == decoded.changes.size(), "each row has an operation");
    known = decoded.schema;
  }
}

}  // namespace headwater
