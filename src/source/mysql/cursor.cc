#include "source/mysql/cursor.h"

#include <charconv>
#include <format>
#include <functional>
#include <map>
#include <sstream>
#include <utility>

#include "base/error.h"

namespace headwater::mysql {
namespace {

// A file ends after the transaction that takes it past 1 GiB, which may itself be far larger.
constexpr int kOffsetBits = 40;
constexpr uint64_t kMaxOffset = (uint64_t{1} << kOffsetBits) - 1;
constexpr uint64_t kMaxFile = (uint64_t{1} << (63 - kOffsetBits)) - 1;
constexpr std::string_view kNoGtids = "none";

std::optional<uint64_t> ParseNumber(std::string_view text) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

uint64_t HashOf(const Origin& origin) {
  const std::hash<std::string_view> hash;
  return hash({reinterpret_cast<const char*>(origin.uuid.data()), origin.uuid.size()}) +
         hash(origin.tag);
}

class GtidView : public ReadView {
 public:
  explicit GtidView(const GtidSet& gtids) {
    for (const auto& [origin, intervals] : gtids.origins()) seen_[HashOf(origin)] = intervals;
  }

  bool Sees(const TransactionMark& transaction) const override {
    const auto found = seen_.find(transaction.origin);
    return found != seen_.end() &&
           GtidSet::Holds(found->second, std::to_underlying(transaction.id));
  }

 private:
  std::map<uint64_t, GtidSet::Intervals> seen_;
};

class PlaceView : public ReadView {
 public:
  explicit PlaceView(uint64_t end) : end_(end) {}
  bool Sees(const TransactionMark& transaction) const override {
    return transaction.position.offset() < end_;
  }

 private:
  uint64_t end_;
};

}  // namespace

FilePlace FilePlace::Of(std::string_view file_name, uint64_t offset) {
  const size_t dot = file_name.rfind('.');
  const std::optional<uint64_t> file =
      dot == std::string_view::npos ? std::nullopt : ParseNumber(file_name.substr(dot + 1));
  if (!file || offset > kMaxOffset) {
    throw Error(ErrorKind::kInput, "a place in the binlog is malformed",
                "Write it as binlog.000012:4711.");
  }
  return {std::string(file_name.substr(0, dot)), *file, offset};
}

std::string FilePlace::FileName() const { return std::format("{}.{:06}", stem, file); }
std::string FilePlace::ToString() const { return std::format("{}:{}", FileName(), offset); }

uint64_t FilePlace::order() const {
  if (file > kMaxFile) {
    throw Error(ErrorKind::kInput,
                std::format("the number of {} is above {}", FileName(), kMaxFile),
                "Turn on gtid_mode, and files no longer matter.");
  }
  return file << kOffsetBits | offset;
}

Cursor Cursor::Parse(std::string_view text) {
  if (!text.contains('.')) return Cursor(GtidSet::Parse(text == kNoGtids ? "" : text));
  const size_t colon = text.rfind(':');
  return Cursor(FilePlace::Of(text.substr(0, colon),
                              ParseNumber(text.substr(colon + 1)).value_or(kMaxOffset + 1)));
}

std::string Cursor::ToString() const {
  if (place_) return place_->ToString();
  return gtids_.empty() ? std::string(kNoGtids) : gtids_.ToString();
}

bool Cursor::Has(const Transaction& transaction) const {
  return place_ ? transaction.start < place_->order() : gtids_.Has(transaction.gtid);
}

bool Cursor::Has(const Cursor& other) const {
  return place_ ? other.offset() <= offset() : gtids_.Has(other.gtids_);
}

bool Cursor::AreSame(const Transaction& a, const Transaction& b) const {
  return place_ ? a.start == b.start : a.gtid == b.gtid;
}

Cursor Cursor::Before(const Transaction& last) const {
  if (place_)
    return Cursor(FilePlace{place_->stem, last.start >> kOffsetBits, last.start & kMaxOffset});
  GtidSet one;
  one.Add(last.gtid);
  return Cursor(gtids_.Without(one));
}

Cursor Cursor::Union(const Cursor& other) const {
  if (place_) return Has(other) ? *this : other;
  Cursor both = *this;
  both.gtids_.Add(other.gtids_);
  return both;
}

Cursor Cursor::Intersection(const Cursor& other) const {
  if (place_) return Has(other) ? other : *this;
  return Cursor(gtids_.Without(gtids_.Without(other.gtids_)));
}

TransactionMark Cursor::MarkOf(const Transaction& next) const {
  return {.id = TransactionId{next.gtid.number},
          .origin = HashOf(next.gtid.origin),
          .position = LogPosition(offset()),
          .committed_at = next.committed_at};
}

std::shared_ptr<const ReadView> Cursor::ToView() const {
  if (place_) return std::make_shared<PlaceView>(offset());
  return std::make_shared<GtidView>(gtids_);
}

// The second line has the last transaction's time, and its GTID or its start.
Bookmark Bookmark::Of(const LogPosition& position) {
  std::istringstream lines{std::string(position.bookmark())};
  std::string text;
  std::getline(lines, text);
  Bookmark bookmark{Cursor::Parse(text)};
  int64_t micros = 0;
  if (!(lines >> micros >> text)) return bookmark;
  Transaction& last =
      bookmark.last.emplace(Transaction{.committed_at = Timestamp(Duration(micros))});
  if (!bookmark.cursor.by_gtid()) {
    last.start = ParseNumber(text).value_or(0);
    return bookmark;
  }
  const GtidSet one = GtidSet::Parse(text);
  for (const auto& [origin, intervals] : one.origins())
    last.gtid = {origin, intervals.front().begin};
  return bookmark;
}

LogPosition Bookmark::ToPosition() const {
  std::string text = cursor.ToString();
  if (last) {
    GtidSet one;
    one.Add(last->gtid);
    text += std::format("\n{} {}", last->committed_at.time_since_epoch().count(),
                        cursor.by_gtid() ? one.ToString() : std::to_string(last->start));
  }
  return {cursor.offset(), std::move(text)};
}

}  // namespace headwater::mysql
