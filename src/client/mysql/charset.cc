#include "client/mysql/charset.h"

#include <simdjson.h>

#include <algorithm>
#include <cstring>
#include <format>
#include <map>
#include <mutex>

#include "client/mysql/wire.h"

namespace headwater::mysql {
namespace {

constexpr char32_t kFirstBeyondBmp = 0x1'0000;
constexpr char32_t kLastCodePoint = 0x10'ffff;
constexpr size_t kLongestSequence = 4;

// Each sequence of bytes that is one character, with its code point. Those of four bytes are
// GB18030's, as far as they do not follow from a rule.
constexpr std::string_view kCharactersSql = R"(
  with recursive byte (n) as (select 0 union all select n + 1 from byte where n < 255),
  charset as (select maxlen from information_schema.character_sets where character_set_name = {1}),
  candidate (bytes) as (
    select cast(char(n) as binary) from byte
    union all select char(a.n, b.n) from byte a, byte b, charset where maxlen > 1 and a.n > 128 and b.n > 47
    union all select char(143, a.n, b.n) from byte a, byte b, charset where maxlen = 3 and a.n > 160 and b.n > 160
    union all select char(a.n, b.n, c.n, d.n) from byte a, byte b, byte c, byte d, charset
      where maxlen = 4 and a.n between 129 and 132 and b.n between 48 and 57
        and c.n between 129 and 254 and d.n between 48 and 57)
  select bytes, ord(convert(convert(bytes using {0}) using utf32)),
    cast(convert(convert(convert(bytes using {0}) using utf32) using {0}) as binary) = bytes
  from candidate
  where char_length(convert(bytes using {0})) = 1 and length(convert(bytes using {0})) = length(bytes)
    and length(convert(convert(bytes using {0}) using utf32)) = 4)";

bool IsSurrogate(char32_t code) { return code >= 0xd800 && code <= 0xdfff; }

void AppendUtf8(char32_t code, std::string& out) {
  const int trailing = code < 0x80 ? 0 : code < 0x800 ? 1 : code < kFirstBeyondBmp ? 2 : 3;
  constexpr std::array<uint8_t, 4> kLeads = {0, 0xc0, 0xe0, 0xf0};
  out += static_cast<char>(kLeads[trailing] | code >> (6 * trailing));
  for (int at = trailing - 1; at >= 0; --at)
    out += static_cast<char>(0x80 | (code >> (6 * at) & 0x3f));
}

bool IsAscii(std::string_view text) {
  uint64_t all = 0;
  for (uint64_t word = 0; text.size() >= sizeof word; text.remove_prefix(sizeof word)) {
    std::memcpy(&word, text.data(), sizeof word);
    all |= word;
  }
  for (const char c : text) all |= static_cast<uint8_t>(c);
  return (all & 0x8080'8080'8080'8080) == 0;
}

// From 0x90308130 on, GB18030 counts through the characters beyond the BMP.
char32_t CountGb18030(std::string_view bytes) {
  const auto at = [&](size_t index) { return static_cast<uint8_t>(bytes[index]); };
  const int64_t count =
      (((at(0) - 0x90) * 10 + at(1) - '0') * 126 + at(2) - 0x81) * 10 + at(3) - '0';
  return count >= 0 && kFirstBeyondBmp + count <= kLastCodePoint ? kFirstBeyondBmp + count : U'?';
}

}  // namespace

std::shared_ptr<const Charset> Charset::Unicode(std::string_view name) {
  using enum Encoding;
  static const std::map<std::string_view, Encoding> kEncodings = {
      {"utf8mb4", kUtf8}, {"utf8mb3", kUtf8},    {"utf8", kUtf8},  {"ucs2", kUcs2},
      {"utf16", kUtf16},  {"utf16le", kUtf16Le}, {"utf32", kUtf32}};
  const auto found = kEncodings.find(name);
  if (found == kEncodings.end()) return nullptr;
  auto charset = std::make_shared<Charset>();
  charset->encoding_ = found->second;
  return charset;
}

std::shared_ptr<const Charset> Charset::Find(const std::string& name, Connection& connection,
                                             bool is_exact) {
  static std::mutex mutex;
  static std::map<std::pair<std::string, bool>, std::shared_ptr<const Charset>> learnt;
  if (auto unicode = Unicode(name)) return unicode;
  std::unique_lock lock(mutex);
  if (learnt.contains({name, is_exact})) return learnt.at({name, is_exact});
  lock.unlock();
  auto charset = std::make_shared<Charset>();
  charset->is_exact_ = is_exact;
  charset->Learn(name, connection);
  lock.lock();
  return learnt[{name, is_exact}] = std::move(charset);
}

void Charset::Learn(const std::string& name, Connection& connection) {
  single_bytes_.fill(kNone);
  connection.ForEachRow(
      std::format(kCharactersSql, QuoteName(name), QuoteLiteral(name)), [&](const Row& row) {
        if (is_exact_ && row.Int(2) == 0) return;
        const auto bytes = static_cast<uint32_t>(BigEndian(row.View(0)));
        (row.View(0).size() == 1 ? single_bytes_[bytes] : sequences_[bytes]) = row.Int(1);
      });
  is_gb18030_ = name == "gb18030";
  keeps_ascii_ = true;
  for (char32_t code = 0; code < 0x80; ++code) keeps_ascii_ &= single_bytes_[code] == code;
}

std::optional<std::string_view> Charset::ToUtf8(std::string_view text, std::string& scratch) const {
  if (encoding_ == Encoding::kUtf8)
    return IsAscii(text) || simdjson::validate_utf8(text) ? std::optional(text) : std::nullopt;
  if (keeps_ascii_ && IsAscii(text)) return text;
  scratch.clear();
  while (!text.empty()) {
    const char32_t code = encoding_ == Encoding::kTable ? TakeFromTable(text) : TakeUnits(text);
    if (code > kLastCodePoint || IsSurrogate(code)) return std::nullopt;
    AppendUtf8(code, scratch);
  }
  return scratch;
}

char32_t Charset::TakeFromTable(std::string_view& text) const {
  char32_t code = single_bytes_[static_cast<uint8_t>(text.front())];
  size_t size = 1;
  while (code == kNone && ++size <= std::min(kLongestSequence, text.size())) {
    const auto found = sequences_.find(BigEndian(text.substr(0, size)));
    if (found != sequences_.end()) {
      code = found->second;
    } else if (is_gb18030_ && size == kLongestSequence) {
      code = CountGb18030(text);
      if (is_exact_ && code == U'?') return kNone;
    }
  }
  text.remove_prefix(code == kNone ? 1 : size);
  return code == kNone && !is_exact_ ? U'?' : code;
}

char32_t Charset::TakeUnits(std::string_view& text) const {
  const auto take = [&]() -> char32_t {
    const size_t size = encoding_ == Encoding::kUtf32 ? 4 : 2;
    if (text.size() < size) return kNone;
    const std::string_view unit = text.substr(0, size);
    text.remove_prefix(size);
    return encoding_ == Encoding::kUtf16Le ? LittleEndian(unit) : BigEndian(unit);
  };
  const char32_t high = take();
  const bool has_pairs = encoding_ == Encoding::kUtf16 || encoding_ == Encoding::kUtf16Le;
  if (!has_pairs || high < 0xd800 || high > 0xdbff) return high;
  const char32_t low = take();
  if (low < 0xdc00 || low > 0xdfff) return kNone;
  return kFirstBeyondBmp + ((high - 0xd800) << 10 | (low - 0xdc00));
}

}  // namespace headwater::mysql
