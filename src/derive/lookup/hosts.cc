#include "derive/lookup/hosts.h"

#include <spdlog/spdlog.h>

#include <charconv>
#include <cmath>
#include <format>
#include <future>
#include <ranges>
#include <sstream>

#include "base/command.h"
#include "base/error.h"

namespace headwater {
namespace {

constexpr size_t kMinKeysPerRequest = 64;

std::unique_ptr<LookupSession> Open(const LookupSpec& spec, const std::string& host,
                                    const std::stop_token& stop) {
  using enum LookupSpec::Store;
  if (spec.store == kPostgres) return OpenPostgresLookup(spec, host, stop);
  if (spec.store == kMysql) return OpenMysqlLookup(spec, host, stop);
  return spec.store == kRedis ? OpenRedisLookup(spec, host) : OpenCommandLookup(spec, host, stop);
}

std::vector<size_t> PickByCommand(const LookupSpec& spec) {
  std::istringstream printed(RunShellCommand(spec.probe, {}, spec.timeout, {}, spec.folder));
  std::vector<size_t> order;
  for (const size_t number : std::views::istream<size_t>(printed)) order.push_back(number - 1);
  if (!printed.eof() || order.empty() || std::ranges::max(order) >= spec.hosts.size())
    throw Error(ErrorKind::kTransient, "it printed no list of urls",
                "Have it print the numbers of those to use, the best first, counting from 1.");
  return order;
}

}  // namespace

void LookupHosts::Ask(size_t host, size_t count,
                      const std::function<void(LookupSession&, size_t)>& work) {
  std::vector<Line> lines = std::exchange(lines_[host], {});
  lines.resize(std::max(lines.size(), count));
  std::vector<std::future<void>> asked;
  asked.reserve(count);
  for (size_t at = 0; at < count; ++at) {
    asked.push_back(std::async(std::launch::async, [&, at] {
      Line& line = lines[at];
      if (!line.session) line.session = Open(spec_, spec_.hosts[host], line.stop.get_token());
      work(*line.session, at);
    }));
  }
  const auto deadline = std::chrono::steady_clock::now() + spec_.timeout;
  if (!std::ranges::all_of(asked, [&](const std::future<void>& one) {
        return one.wait_until(deadline) == std::future_status::ready;
      })) {
    for (Line& line : lines) line.stop.request_stop();
    throw Error(ErrorKind::kTransient, "it did not answer within " + FormatDuration(spec_.timeout),
                "Check that the key has an index, or raise `timeout`.");
  }
  for (std::future<void>& one : asked) one.get();
  lines_[host] = std::move(lines);
}

std::vector<std::string> LookupHosts::FetchFrom(size_t host, LookupSession::Keys keys) {
  const size_t total = keys ? keys->size() : 0;
  std::vector<std::vector<std::string>> parts(
      std::clamp<size_t>(total / kMinKeysPerRequest, 1, spec_.connections));
  Ask(host, parts.size(), [&](LookupSession& session, size_t part) {
    const size_t begin = total * part / parts.size();
    const size_t end = total * (part + 1) / parts.size();
    int64_t bytes = 0;
    session.Fetch(keys ? keys->subspan(begin, end - begin) : keys, [&](std::string row) {
      bytes += std::ssize(row);
      if (bytes > spec_.cache_bytes) throw TooLarge(spec_);
      parts[part].push_back(std::move(row));
    });
  });
  return parts | std::views::join | std::views::as_rvalue | std::ranges::to<std::vector>();
}

double LookupHosts::Freshness(size_t host) {
  std::string text;
  try {
    Ask(host, 1, [&](LookupSession& session, size_t) { text = session.Probe(); });
  } catch (const Error& error) {
    spdlog::warn("lookup {}: the probe of url {} fails: {}", spec_.name, host + 1, error.what());
  }
  double freshness = -INFINITY;
  if (std::from_chars(text.data(), text.data() + text.size(), freshness).ptr !=
      text.data() + text.size())
    throw Error(ErrorKind::kConfig, "its probe gives no number",
                "Have it give one that grows, such as a time in seconds.");
  return freshness;
}

std::vector<size_t> LookupHosts::Pick() {
  try {
    if (spec_.pick == LookupSpec::Pick::kCommand) return PickByCommand(spec_);
  } catch (const Error& error) {
    throw error.About("pick_command");
  }
  auto order = std::views::iota(size_t{0}, spec_.hosts.size()) | std::ranges::to<std::vector>();
  if (spec_.pick == LookupSpec::Pick::kFirstAvailable) return order;
  std::vector<double> freshness(order.size());
  for (const size_t host : order) freshness[host] = Freshness(host);
  std::ranges::stable_sort(order, std::greater(), [&](size_t host) { return freshness[host]; });
  return order;
}

std::vector<std::string> LookupHosts::Fetch(LookupSession::Keys keys) {
  if (Now() >= picked_at_ + spec_.recheck) {
    order_ = Pick();
    picked_at_ = Now();
  }
  std::optional<Error> first;
  for (size_t left = order_.size(); left > 0; --left) {
    try {
      return FetchFrom(order_.front(), keys);
    } catch (const Error& error) {
      if (!first) first = error;
      if (left > 1)
        spdlog::warn("lookup {}: url {} is passed over: {}", spec_.name, order_.front() + 1,
                     error.what());
      std::ranges::rotate(order_, order_.begin() + 1);
    }
  }
  picked_at_ = {};
  throw Error(first.value());
}

}  // namespace headwater
