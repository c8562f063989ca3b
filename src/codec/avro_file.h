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

// Reads an object container file piece by piece. Damage is an input error.
class Container {
 public:
  // Takes the header.
  explicit Container(Decoder& file);

  const Header& header() const { return header_; }
  const std::string& schema() const { return header_.at("avro.schema"); }

  // Of the block that `file` begins with, of which it needs 20 bytes at most.
  static int64_t SizeOfBlock(Decoder file);

  // Takes one block, and calls `read` to take each of its records. See Datum for the budget.
  using ReadRecord = std::function<void(Decoder& block, int64_t& budget)>;
  void ReadBlock(Decoder& file, const ReadRecord& read) const;

 private:
  Header header_;
  std::string marker_;
  std::function<std::string(std::string_view)> unpack_;
};

// Calls `visit` for each record of an object container file, decoded by the file's own schema, and
// returns the header. A record lasts only for its call. Damage is an input error, but nothing in
// the format shows that a file was cut exactly between two blocks.
Header ReadFile(std::string_view bytes, const std::function<void(const Datum& record)>& visit);

}  // namespace headwater::avro
