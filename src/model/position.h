#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace headwater {

// A place in one shard's log. A table at a position holds exactly the transactions whose own
// positions are before it.
//
// Positions compare by their offsets alone. A source that needs more than a number to go on from
// one, such as a set of GTIDs, adds a bookmark, whose first line is what people are shown.
class LogPosition {
 public:
  LogPosition() = default;
  explicit LogPosition(uint64_t offset) : offset_(offset) {}
  LogPosition(uint64_t offset, std::string bookmark)
      : offset_(offset), bookmark_(std::make_shared<const std::string>(std::move(bookmark))) {}

  uint64_t offset() const { return offset_; }
  std::string_view bookmark() const { return bookmark_ ? *bookmark_ : std::string_view(); }

  bool operator==(const LogPosition& other) const { return offset_ == other.offset_; }
  auto operator<=>(const LogPosition& other) const { return offset_ <=> other.offset_; }

 private:
  uint64_t offset_ = 0;
  std::shared_ptr<const std::string> bookmark_;
};

// For people: the bookmark's first line, or else "16/B374D848", as Postgres prints an offset.
std::string ToString(const LogPosition& position);

// The offset in that form, and the bookmark after a space if there is one.
std::string Serialize(const LogPosition& position);

// Reads what Serialize writes. Throws an input error.
LogPosition ParseLogPosition(std::string_view text);

}  // namespace headwater
