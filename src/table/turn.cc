#include "table/turn.h"

#include <algorithm>
#include <format>

#include "base/error.h"
#include "table/own_state.h"

namespace headwater {
namespace {

// Milliseconds, the writer, and a number that tells its claims apart.
constexpr const char* kTurnProperty = "headwater.turn";

constexpr std::chrono::milliseconds kLongestTurn = std::chrono::minutes(5);
constexpr int kMaxAttempts = 20;

}  // namespace

bool Turn::MustWait(const iceberg::Table& table) {
  const auto claim = table.properties().find(kTurnProperty);
  if (claim == table.properties().end() || claim->second.contains(id_)) return false;
  if (seen_ != claim->second) {
    seen_ = claim->second;
    seen_at_ = Now();
  }
  return Now() - seen_at_ <
         std::min(std::chrono::milliseconds(NumberProperty(table, kTurnProperty)), kLongestTurn);
}

void Turn::Claim(const iceberg::Table& table, Duration length) {
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    iceberg::Table newest = table.Reload();
    if (MustWait(newest)) return;
    try {
      newest.Edit({.properties = {{kTurnProperty, std::format("{} {} {}", length.count() / 1000,
                                                              id_, RandomId())}}});
      return;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kConflict) throw;
    }
  }
}

void Turn::End(const iceberg::Table& table, iceberg::MetadataEdit& edit) {
  if (table.properties().contains(kTurnProperty)) edit.properties[kTurnProperty] = std::nullopt;
}

}  // namespace headwater
