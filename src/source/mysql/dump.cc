#include "source/mysql/dump.h"

#include <format>

#include "base/error.h"
#include "base/random.h"
#include "client/mysql/wire.h"

namespace headwater::mysql {
namespace {

constexpr uint8_t kDumpByPlace = 0x12;
constexpr uint8_t kDumpByGtid = 0x1e;
constexpr uint32_t kFirstOffset = 4;
constexpr std::chrono::nanoseconds kHeartbeat = std::chrono::seconds(1);

// To find a set of GTIDs, the server first reads through its files without a word.
constexpr Duration kSilenceLimit = std::chrono::seconds(60);

// A server ends the dump of any other replica that has the same id and UUID.
uint32_t RandomServerId() { return static_cast<uint32_t>(RandomId()) | 1U << 31; }

std::string Request(const Cursor& start) {
  std::string request;
  if (start.by_gtid()) {
    const std::string gtids = start.gtids().Encode();
    AppendInteger<uint16_t>(request, 0);  // Flags.
    AppendInteger(request, RandomServerId());
    AppendInteger<uint32_t>(request, 0);  // No file's name.
    AppendInteger<uint64_t>(request, kFirstOffset);
    AppendInteger(request, static_cast<uint32_t>(gtids.size()));
    return request + gtids;
  }
  // What lies past 4 GiB is reached from its file's start.
  const uint64_t offset = start.place().offset;
  AppendInteger<uint32_t>(request, offset > UINT32_MAX ? kFirstOffset : offset);
  AppendInteger<uint16_t>(request, 0);
  AppendInteger(request, RandomServerId());
  return request + start.place().FileName();
}

}  // namespace

Dump::Dump(const Login& login, const Cursor& start, const std::stop_token& stop)
    : connection_(login, stop) {
  // Servers before 8.0.26 know only the first name of each.
  connection_.Execute(
      std::format("set @master_binlog_checksum = 'CRC32', @source_binlog_checksum = 'CRC32', "
                  "@master_heartbeat_period = {0}, @source_heartbeat_period = {0}, @slave_uuid = "
                  "'{1}', @replica_uuid = '{1}'",
                  kHeartbeat.count(), RandomUuid()));
  connection_.SendCommand(start.by_gtid() ? kDumpByGtid : kDumpByPlace, Request(start));
  connection_.LimitSilence(kSilenceLimit);
}

bool Dump::Await(Duration limit) {
  const bool is_coming = connection_.AwaitPacket(limit);
  silence_ = is_coming ? Duration() : silence_ + limit;
  if (silence_ > kSilenceLimit) {
    throw Error(ErrorKind::kTransient,
                "the server has sent nothing for " + FormatDuration(kSilenceLimit),
                "Check the server and the network.");
  }
  return is_coming;
}

std::string_view Dump::Read() {
  const std::string_view packet = connection_.ReadPacket();
  if (packet.front() != 0) {
    throw Error(ErrorKind::kTransient, "the server has stopped sending its binlog",
                "Check the server. Nothing committed is lost.");
  }
  return packet.substr(1);
}

}  // namespace headwater::mysql
