#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace headwater::http {

struct SigV4 {
  std::string region;
  std::string service;
  std::string key_id;
  std::string secret;
  std::string token;
};

struct Request {
  std::string url;
  std::map<std::string, std::string> headers;
  std::optional<std::string> body;  // A POST has one, and a GET none.
  std::optional<SigV4> signature;
  std::string user;  // For basic authentication, if not empty.
  std::string password;
};

struct Response {
  int status = 0;    // Zero if none came, and then `body` says why.
  bool sent = true;  // Whether the request may have reached the server.
  std::string body;
  int retry_after_seconds = 0;
};

// Keeps connections open between requests, and follows no redirect. Thread-safe.
class Client {
 public:
  Client();
  Response Send(const Request& request);

 private:
  using Handle = std::unique_ptr<void, void (*)(void*)>;

  Handle Borrow();

  std::mutex mutex_;
  std::vector<Handle> idle_;
};

// Percent-encodes text for a path segment, a query or a form.
std::string Escape(std::string_view text);

}  // namespace headwater::http
