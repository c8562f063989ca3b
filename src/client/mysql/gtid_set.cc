#include "client/mysql/gtid_set.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <format>
#include <ranges>

#include "base/error.h"
#include "client/mysql/wire.h"
#include "model/table_name.h"

namespace headwater::mysql {
namespace {

constexpr size_t kMaxTagBytes = 32;

[[noreturn]] void ThrowMalformed() {
  throw Error(ErrorKind::kInput, "a set of GTIDs is malformed",
              "Write it as `select @@gtid_executed` prints it.");
}

template <typename T>
T ParseNumber(std::string_view text, int base) {
  T value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  if (error != std::errc() || end != text.end()) ThrowMalformed();
  return value;
}

Origin ParseUuid(std::string text) {
  Origin origin;
  std::erase(text, '-');
  if (text.size() != 2 * origin.uuid.size()) ThrowMalformed();
  for (size_t at = 0; at < origin.uuid.size(); ++at)
    origin.uuid[at] = ParseNumber<uint8_t>(std::string_view(text).substr(2 * at, 2), 16);
  return origin;
}

bool IsTag(std::string_view text) {
  return !text.empty() && text.size() <= kMaxTagBytes && text.front() > '9' &&
         std::ranges::all_of(text,
                             [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
}

GtidSet::Interval ParseInterval(std::string_view text) {
  const size_t dash = text.find('-');
  const auto first = ParseNumber<int64_t>(text.substr(0, dash), 10);
  const auto last =
      dash == std::string_view::npos ? first : ParseNumber<int64_t>(text.substr(dash + 1), 10);
  if (first < 1 || last < first) ThrowMalformed();
  return {static_cast<uint64_t>(first), static_cast<uint64_t>(last) + 1};
}

}  // namespace

std::string Origin::UuidText() const {
  std::string text;
  for (size_t at = 0; at < uuid.size(); ++at)
    text += std::format("{}{:02x}", at >= 4 && at <= 10 && at % 2 == 0 ? "-" : "", uuid[at]);
  return text;
}

GtidSet GtidSet::Parse(std::string_view text) {
  std::string plain = FoldCase(text);
  std::erase_if(plain, [](unsigned char c) { return std::isspace(c) != 0; });
  GtidSet set;
  for (const auto entry : std::views::split(plain, ',')) {
    const auto parts = std::views::split(entry, ':') | std::ranges::to<std::vector<std::string>>();
    if (parts.size() < 2) ThrowMalformed();
    Origin origin = ParseUuid(parts.front());
    for (const std::string& part : parts | std::views::drop(1)) {
      if (IsTag(part) && &part != &parts.back()) {
        origin.tag = part;
      } else {
        set.Add(origin, ParseInterval(part));
      }
    }
  }
  return set;
}

std::string GtidSet::ToString() const {
  std::string text;
  const Origin* last = nullptr;
  for (const auto& [origin, intervals] : origins_) {
    if (last == nullptr || last->uuid != origin.uuid)
      text += (last == nullptr ? "" : ",") + origin.UuidText();
    last = &origin;
    if (!origin.tag.empty()) text += ":" + origin.tag;
    for (const auto& [begin, end] : intervals)
      text += end == begin + 1 ? std::format(":{}", begin) : std::format(":{}-{}", begin, end - 1);
  }
  return text;
}

// Servers before 8.3 know only the form without tags. The other has a 1 at each end of the count.
std::string GtidSet::Encode() const {
  const bool has_tags =
      std::ranges::any_of(origins_, [](auto& entry) { return !entry.first.tag.empty(); });
  const uint64_t count = origins_.size();
  std::string bytes;
  AppendInteger(bytes, has_tags ? uint64_t{1} << 56 | count << 8 | 1 : count);
  for (const auto& [origin, intervals] : origins_) {
    bytes.append(origin.uuid.begin(), origin.uuid.end());
    if (has_tags) bytes += static_cast<char>(origin.tag.size() << 1) + origin.tag;
    AppendInteger<uint64_t>(bytes, intervals.size());
    for (const auto& [begin, end] : intervals) {
      AppendInteger(bytes, begin);
      AppendInteger(bytes, end);
    }
  }
  return bytes;
}

void GtidSet::Add(const Origin& origin, Interval added) {
  Intervals& intervals = origins_[origin];
  const auto first = std::ranges::lower_bound(intervals, added.begin, {}, &Interval::end);
  auto last = first;
  for (; last != intervals.end() && last->begin <= added.end; ++last) {
    added = {std::min(added.begin, last->begin), std::max(added.end, last->end)};
    size_ -= last->end - last->begin;
  }
  size_ += added.end - added.begin;
  intervals.insert(intervals.erase(first, last), added);
}

void GtidSet::Add(const GtidSet& other) {
  for (const auto& [origin, intervals] : other.origins_) {
    for (const Interval& interval : intervals) Add(origin, interval);
  }
}

GtidSet GtidSet::Without(const GtidSet& other) const {
  static const Intervals kNone;
  GtidSet left;
  for (const auto& [origin, intervals] : origins_) {
    const auto found = other.origins_.find(origin);
    const Intervals& cuts = found != other.origins_.end() ? found->second : kNone;
    for (auto [begin, end] : intervals) {
      for (auto cut = std::ranges::upper_bound(cuts, begin, {}, &Interval::end);
           cut != cuts.end() && cut->begin < end; ++cut) {
        if (begin < cut->begin) left.Add(origin, {begin, cut->begin});
        begin = cut->end;
      }
      if (begin < end) left.Add(origin, {begin, end});
    }
  }
  return left;
}

bool GtidSet::Holds(const Intervals& intervals, uint64_t number) {
  const auto found = std::ranges::upper_bound(intervals, number, {}, &Interval::end);
  return found != intervals.end() && found->begin <= number;
}

bool GtidSet::Has(const Gtid& gtid) const {
  const auto found = origins_.find(gtid.origin);
  return found != origins_.end() && Holds(found->second, gtid.number);
}

}  // namespace headwater::mysql
