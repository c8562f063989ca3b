#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "codec/avro_binary.h"
#include "codec/avro_datum.h"

namespace headwater::avro {

using Header = std::map<std::string, std::string>;

enum class Codec { kNull, kDeflate };

// Builds an object container file in memory.
class FileWriter {
 public:
  // The schema is stored verbatim, with any attributes that Avro itself does not know.
  FileWriter(std::string_view schema, Header header, Codec codec);

  // Starts a record. The caller encodes all of it before the next call.
  Encoder& Append();

  std::string Finish() &&;

 private:
  void FlushBlock();

  Codec codec_;
  std::string marker_;
  Encoder file_;
  Encoder block_;
  int64_t block_records_ = 0;
};

// Calls `visit` for each record of an object container file, decoded by the file's own schema, and
// returns the header. A record lasts only for its call. Damage is an input error, but nothing in
// the format shows that a file was cut exactly between two blocks.
Header ReadFile(std::string_view bytes, const std::function<void(const Datum& record)>& visit);

}  // namespace headwater::avro
