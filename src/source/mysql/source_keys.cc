#include "source/mysql/source_keys.h"

#include "client/mysql/wire.h"

namespace headwater::mysql {
namespace {

constexpr char kVersion = 1;
constexpr const char* kWhat = "a stored key";

}  // namespace

void BeginKey(std::string& out) { out += kVersion; }

void AppendKeyValue(std::string_view text, std::string& out) {
  AppendInteger(out, static_cast<uint32_t>(text.size()));
  out += text;
}

KeyValues ParseKey(std::string_view stored) {
  WireReader reader(stored, kWhat);
  if (reader.Read<char>() != kVersion) reader.Fail();
  KeyValues values;
  while (!reader.rest().empty()) values.emplace_back(reader.Bytes(reader.Read<uint32_t>()));
  return values;
}

// They are stored as a key of two values, each of which is a key.
KeyBounds KeyBounds::Parse(std::string_view stored) {
  const KeyValues both = ParseKey(stored);
  if (both.size() != 2) WireReader(stored, kWhat).Fail();
  return {ParseKey(both.front()), ParseKey(both.back())};
}

std::string KeyBounds::ToString() const {
  const auto join = [](const KeyValues& values) {
    std::string key;
    BeginKey(key);
    for (const std::string& value : values) AppendKeyValue(value, key);
    return key;
  };
  return join({join(after), join(until)});
}

}  // namespace headwater::mysql
