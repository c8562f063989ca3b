#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace headwater::mysql {

// The server that a transaction began on, and the tag that it was given there, if any.
struct Origin {
  std::array<uint8_t, 16> uuid{};
  std::string tag;

  std::string UuidText() const;
  auto operator<=>(const Origin& other) const = default;
};

struct Gtid {
  Origin origin;
  uint64_t number = 0;

  bool operator==(const Gtid& other) const = default;
};

// An exact set of transactions, holes and all.
class GtidSet {
 public:
  struct Interval {
    uint64_t begin = 0;
    uint64_t end = 0;

    bool operator==(const Interval& other) const = default;
  };
  using Intervals = std::vector<Interval>;  // Ascending, and none touches the next.

  // Reads what a server prints, such as "UUID:1-5:7:tag:1,UUID:3". Throws an input error.
  static GtidSet Parse(std::string_view text);
  std::string ToString() const;

  // As COM_BINLOG_DUMP_GTID takes it.
  std::string Encode() const;

  void Add(const Origin& origin, Interval added);
  void Add(const Gtid& gtid) { Add(gtid.origin, {gtid.number, gtid.number + 1}); }
  void Add(const GtidSet& other);
  GtidSet Without(const GtidSet& other) const;

  static bool Holds(const Intervals& intervals, uint64_t number);
  bool Has(const Gtid& gtid) const;
  bool Has(const GtidSet& other) const {
    return other.size_ <= size_ && other.Without(*this).empty();
  }

  uint64_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const std::map<Origin, Intervals>& origins() const { return origins_; }
  bool operator==(const GtidSet& other) const = default;

 private:
  std::map<Origin, Intervals> origins_;
  uint64_t size_ = 0;
};

}  // namespace headwater::mysql
