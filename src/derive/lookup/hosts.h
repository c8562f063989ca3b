#pragma once

#include "derive/lookup/session.h"

namespace headwater {

// Asks the best of a lookup's hosts that answers, on several connections at once. One thread at a
// time uses it.
class LookupHosts {
 public:
  // `spec` must outlive it.
  explicit LookupHosts(const LookupSpec& spec) : spec_(spec), lines_(spec.hosts.size()) {}

  // If no host gives the rows, it throws the error of the best.
  std::vector<std::string> Fetch(LookupSession::Keys keys);

 private:
  struct Line {
    std::stop_source stop;
    std::unique_ptr<LookupSession> session;
  };

  // Calls `work` with each number below `count`, all at once.
  void Ask(size_t host, size_t count, const std::function<void(LookupSession&, size_t)>& work);
  std::vector<std::string> FetchFrom(size_t host, LookupSession::Keys keys);
  std::vector<size_t> Pick();
  double Freshness(size_t host);

  const LookupSpec& spec_;
  std::vector<std::vector<Line>> lines_;  // To each host.
  std::vector<size_t> order_;
  Timestamp picked_at_;
};

}  // namespace headwater
