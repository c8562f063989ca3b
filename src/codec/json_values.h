#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "codec/value.h"

namespace headwater {

class JsonParser {
 public:
  JsonParser();
  ~JsonParser();

  // Reads one object in place of what the document held. `text` must be padded as Messages are, and
  // the values last until the next call. Its own fields of the `deferred` names, unless they are
  // null, are left unread as kText. Throws an input error.
  Value& Parse(std::string_view text, Document& document,
               std::span<const std::string_view> deferred = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace headwater
