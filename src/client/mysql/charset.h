#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "client/mysql/connection.h"

namespace headwater::mysql {

// Turns text in one of MySQL's character sets into UTF-8, exactly as the server would. It never
// changes, so threads share it.
class Charset {
 public:
  // One of Unicode's encodings. Null for another name.
  static std::shared_ptr<const Charset> Unicode(std::string_view name);

  // Any by its name. The server's tables differ from iconv's here and there, so the others are read
  // from the server, once for each process.
  //
  // The server gives some characters the same code point, or a question mark. Keys must stay apart,
  // so with `is_exact` only those that come back from Unicode as they were can be turned.
  static std::shared_ptr<const Charset> Find(const std::string& name, Connection& connection,
                                             bool is_exact = false);

  // The result points into `text` or `scratch`. Nothing if UTF-8 cannot hold it: the server takes
  // halves of surrogate pairs for characters.
  std::optional<std::string_view> ToUtf8(std::string_view text, std::string& scratch) const;

 private:
  enum class Encoding { kUtf8, kUcs2, kUtf16, kUtf16Le, kUtf32, kTable };
  static constexpr char32_t kNone = 0xffff'ffff;

  void Learn(const std::string& name, Connection& connection);

  // Each takes the first character off `text`.
  char32_t TakeFromTable(std::string_view& text) const;
  char32_t TakeUnits(std::string_view& text) const;

  Encoding encoding_ = Encoding::kTable;
  std::array<char32_t, 256> single_bytes_{};
  std::unordered_map<uint32_t, char32_t> sequences_;  // By their bytes, big-endian.
  bool is_exact_ = false;
  bool is_gb18030_ = false;
  bool keeps_ascii_ = false;
};

}  // namespace headwater::mysql
