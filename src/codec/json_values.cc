#include "codec/json_values.h"

#include <simdjson.h>

#include <algorithm>

#include "model/messages.h"

namespace headwater {
namespace {

namespace json = simdjson::ondemand;
using enum Value::Kind;

static_assert(Messages::kPadding >= simdjson::SIMDJSON_PADDING);

std::string_view Trimmed(std::string_view token) {
  while (static_cast<unsigned char>(token.back()) <= ' ') token.remove_suffix(1);
  return token;
}

void ReadNumber(json::value& from, Value& value) {
  value.text = Trimmed(from.raw_json_token());
  json::number number;
  const simdjson::error_code error = from.get_number().get(number);
  if (error == simdjson::SUCCESS && number.is_int64()) {
    value.integer = number.get_int64();
  } else if (error == simdjson::SUCCESS && number.is_double()) {
    value.kind = kDouble;
    value.integer = std::bit_cast<int64_t>(number.get_double());
  } else if ((error == simdjson::SUCCESS || error == simdjson::BIGINT_ERROR) &&
             value.text.find_first_not_of("0123456789", 1) == std::string_view::npos) {
    value.kind = kDigits;
  } else {
    throw simdjson::simdjson_error(simdjson::NUMBER_ERROR);
  }
}

class Walk {
 public:
  Walk(std::string_view text, Document& document)
      : text_(text), escape_(text.find('\\')), document_(document) {}

  [[gnu::flatten, gnu::noinline]] void Fields(json::object object,
                                              std::span<const std::string_view> deferred = {}) {
    for (json::field field : object) {
      std::string_view name = field.escaped_key();
      if (HasEscape(name)) name = field.unescaped_key(/*allow_replacement=*/false).value();
      json::value& value = field.value();
      if (!deferred.empty() && std::ranges::contains(deferred, name) &&
          value.type() != json::json_type::null) {
        document_.Add(kText, name).text = Trimmed(value.raw_json().value());
      } else {
        Read(value, name);
      }
    }
  }

 private:
  // For pieces of the text, in order. Those that have none need not be copied.
  bool HasEscape(std::string_view piece) {
    const size_t begin = piece.data() - text_.data();
    if (escape_ < begin) escape_ = text_.find('\\', begin);
    return escape_ < begin + piece.size();
  }

  [[gnu::always_inline]] void Read(json::value& from, std::string_view name) {
    const std::string_view token = from.raw_json_token();
    if (!token.starts_with('"')) return ReadOther(from, name);
    std::string_view text = Trimmed(token);
    text = {text.data() + 1, text.size() - 2};
    if (HasEscape(text)) {
      text = from.get_string().value();
    } else {
      from.get_raw_json_string().value();
    }
    document_.Add(kString, name).text = text;
  }

  [[gnu::flatten, gnu::noinline]] void ReadOther(json::value& from, std::string_view name) {
    switch (from.type().value()) {
      case json::json_type::number:
        return ReadNumber(from, document_.Add(kLong, name));
      case json::json_type::boolean:
        document_.Add(kBoolean, name).integer = from.get_bool().value() ? 1 : 0;
        return;
      case json::json_type::object:
        return document_.Nest(kObject, name, [&] { Fields(from.get_object()); });
      case json::json_type::array:
        return document_.Nest(kArray, name, [&] {
          for (json::value element : from.get_array()) Read(element, {});
        });
      default:
        if (!from.is_null().value()) throw simdjson::simdjson_error(simdjson::TAPE_ERROR);
        document_.Add(kNull, name);
    }
  }

  std::string_view text_;
  size_t escape_;  // The next backslash.
  Document& document_;
};

}  // namespace

struct JsonParser::State {
  json::parser parser;
};

JsonParser::JsonParser() : state_(std::make_unique<State>()) {}
JsonParser::~JsonParser() = default;

Value& JsonParser::Parse(std::string_view text, Document& document,
                         std::span<const std::string_view> deferred) {
  constexpr const char* kRemedy = "Write each record as one whole JSON object.";
  document.Clear();
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  try {
    json::document parsed =
        state_->parser.iterate(text.data(), text.size(), text.size() + simdjson::SIMDJSON_PADDING);
    document.Nest(kObject, {}, [&] { Walk(text, document).Fields(parsed.get_object(), deferred); });
    if (!parsed.at_end()) FailRecord("it goes on after its JSON object", kRemedy);
    return document.root();
  } catch (const simdjson::simdjson_error& error) {
    if (text.starts_with('\0') && text.size() > 5)
      FailRecord("it is not JSON, and begins as a schema registry's framing does",
                 "See whether its `format` is avro.");
    if (error.error() == simdjson::UTF8_ERROR || error.error() == simdjson::STRING_ERROR)
      FailRecord("it is not UTF-8 text, or has an escape that is no character",
                 "Write it as UTF-8.");
    FailRecord("it is not a whole JSON object", kRemedy);
  }
}

}  // namespace headwater
