#include "iceberg/rest_session.h"

#include <algorithm>
#include <format>
#include <thread>
#include <utility>

#include "iceberg/schema_json.h"

namespace headwater::iceberg {
namespace {

using namespace std::chrono_literals;

constexpr int kMaxTries = 4;
constexpr Duration kFirstPause = 100ms;
constexpr Duration kMaxThrottling = 30s;
constexpr size_t kMaxQuotedBytes = 300;

bool IsRefusal(int status) { return status == 401 || status == 419; }

}  // namespace

void RestSession::FetchToken() {
  const auto field = [](const char* name, const std::string& value) {
    return value.empty() ? "" : std::format("&{}={}", name, http::Escape(value));
  };
  const Json grant =
      Expect("get a token",
             client_.Send({.url = options_.token_uri.empty() ? options_.uri + "/v1/oauth/tokens"
                                                             : options_.token_uri,
                           .body = "grant_type=client_credentials" +
                                   field("client_id", options_.client_id) +
                                   field("client_secret", options_.client_secret) +
                                   field("scope", options_.scope)}));
  token_ = grant.value("access_token", "");
  const Json lifetime = grant.value("expires_in", Json());
  renew_at_ = lifetime.is_number() ? Now() + lifetime.get<int64_t>() * 750ms : Timestamp::max();
}

void RestSession::Authenticate(http::Request& request, bool renew) {
  if (!options_.sigv4_service.empty()) {
    const AwsCredentials found = FindAwsCredentials();
    request.signature = {options_.sigv4_region, options_.sigv4_service, found.key_id, found.secret,
                         found.token};
    return;
  }
  const std::scoped_lock lock(token_mutex_);
  if (!options_.client_id.empty() && (renew || Now() >= renew_at_)) FetchToken();
  if (!token_.empty()) request.headers["Authorization"] = "Bearer " + token_;
}

http::Response RestSession::SendTo(const std::string& url, const Call& call) {
  http::Request request{.url = url, .body = call.body.transform(ToText)};
  if (call.body) request.headers["Content-Type"] = "application/json";
  if (call.wants_credentials) request.headers["X-Iceberg-Access-Delegation"] = "vended-credentials";
  const Timestamp give_up_at = Now() + kMaxThrottling;
  Authenticate(request, /*renew=*/false);
  Duration backoff = kFirstPause;
  for (int tries = 1;; ++tries, backoff *= 2) {
    http::Response response = client_.Send(request);
    const bool renew = IsRefusal(response.status) && tries == 1 && !options_.client_id.empty();
    const bool failed = response.status == 0 || response.status >= 500;
    const bool again = renew || response.status == 429 ||
                       (failed && tries < kMaxTries && (!call.body || !response.sent));
    const Duration pause = std::max<Duration>(backoff, response.retry_after_seconds * 1s);
    if (!again || Now() + pause > give_up_at) return response;
    std::this_thread::sleep_for(pause);
    Authenticate(request, renew);
  }
}

std::map<std::string, std::string> RestSession::Settings() {
  const std::scoped_lock lock(settings_mutex_);
  if (!settings_) {
    const std::string query =
        options_.warehouse.empty() ? "" : "?warehouse=" + http::Escape(options_.warehouse);
    const Json config =
        Expect("read the settings", SendTo(options_.uri + "/v1/config" + query, {}));
    std::map<std::string, std::string> settings;
    for (const char* layer : {"defaults", "overrides"}) {
      const Json entries = config.value(layer, Json());
      for (const auto& [name, value] : entries.items()) {
        if (value.is_string()) settings[name] = value;
      }
    }
    settings_ = std::move(settings);
  }
  return *settings_;
}

http::Response RestSession::Send(const Call& call) {
  const std::string prefix = Settings()["prefix"];
  return SendTo(
      std::format("{}/v1/{}{}{}", options_.uri, prefix, prefix.empty() ? "" : "/", call.path),
      call);
}

Error RestSession::Failure(const std::string& action, const http::Response& response) const {
  std::string cause = response.body;
  if (response.status != 0) {
    const Json body = Json::parse(response.body, nullptr, /*allow_exceptions=*/false);
    const Json::json_pointer place("/error/message");
    std::string message = body.contains(place) && body[place].is_string() ? body[place] : "";
    // A server may quote what it was sent.
    if (IsRefusal(response.status)) message = "";
    cause = std::format("HTTP {}{}{}", response.status, message.empty() ? "" : ", ",
                        message.substr(0, kMaxQuotedBytes));
  }
  const char* remedy =
      "Check the catalog, and `uri` and `warehouse` under `catalog`. Nothing committed is lost.";
  if (IsRefusal(response.status) || response.status == 403) {
    remedy = "Check the credentials under `catalog`, and that they may create and write tables.";
  } else if (response.status == 429) {
    remedy = "The catalog limits its rate. Raise `commit_interval`.";
  }
  return {ErrorKind::kTransient,
          std::format("the catalog at {}: cannot {}: {}", options_.uri, action, cause), remedy};
}

Json RestSession::Expect(const std::string& action, const http::Response& response) const {
  Json body = Json::parse(response.body, nullptr, /*allow_exceptions=*/false);
  if (response.status != 200) throw Failure(action, response);
  if (!body.is_object()) throw Failure(action, {.body = "its answer is not JSON"});
  return body;
}

}  // namespace headwater::iceberg
