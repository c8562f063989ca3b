#include "client/http.h"

#include <curl/curl.h>

#include <cstdlib>
#include <format>
#include <utility>

#include "base/error.h"

namespace headwater::http {
namespace {

constexpr long kConnectSeconds = 5;
constexpr long kSilenceSeconds = 30;

size_t Append(const char* bytes, size_t size, size_t count, void* body) {
  static_cast<std::string*>(body)->append(bytes, size * count);
  return size * count;
}

class Headers {
 public:
  void Add(const std::string& name, const std::string& value) {
    if (value.find_first_of("\r\n") != std::string::npos) {
      throw Error(ErrorKind::kConfig,
                  std::format("the value for the header {} has a line break", name),
                  "Remove it. A token that is read from a file often ends in one.");
    }
    list_.reset(curl_slist_append(list_.release(), (name + ": " + value).c_str()));
  }

  curl_slist* get() const { return list_.get(); }

 private:
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> list_{nullptr, curl_slist_free_all};
};

void Sign(CURL* curl, const SigV4& signature, Headers& headers) {
  curl_easy_setopt(curl, CURLOPT_AWS_SIGV4,
                   std::format("aws:amz:{}:{}", signature.region, signature.service).c_str());
  curl_easy_setopt(curl, CURLOPT_USERNAME, signature.key_id.c_str());
  curl_easy_setopt(curl, CURLOPT_PASSWORD, signature.secret.c_str());
  if (!signature.token.empty()) headers.Add("X-Amz-Security-Token", signature.token);
}

}  // namespace

Client::Client() { curl_global_init(CURL_GLOBAL_DEFAULT); }

Client::Handle Client::Borrow() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) return {curl_easy_init(), curl_easy_cleanup};
  Handle handle = std::move(idle_.back());
  idle_.pop_back();
  return handle;
}

Response Client::Send(const Request& request) {
  Handle handle = Borrow();
  CURL* curl = handle.get();
  Response response;
  Headers headers;
  for (const auto& [name, value] : request.headers) headers.Add(name, value);
  if (request.signature) Sign(curl, *request.signature, headers);
  if (!request.user.empty()) {
    curl_easy_setopt(curl, CURLOPT_USERNAME, request.user.c_str());
    curl_easy_setopt(curl, CURLOPT_PASSWORD, request.password.c_str());
  }
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, kSilenceSeconds);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Append);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &response.body);
  if (const char* file = std::getenv("SSL_CERT_FILE")) curl_easy_setopt(curl, CURLOPT_CAINFO, file);
  if (request.body) curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body->c_str());

  if (const CURLcode code = curl_easy_perform(curl); code != CURLE_OK) {
    long sent_bytes = 0;
    curl_easy_getinfo(curl, CURLINFO_REQUEST_SIZE, &sent_bytes);
    return {.sent = sent_bytes > 0, .body = curl_easy_strerror(code)};
  }
  long status = 0;
  curl_off_t retry_after = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after);
  response.status = static_cast<int>(status);
  response.retry_after_seconds = static_cast<int>(retry_after);
  curl_easy_reset(curl);
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(handle));
  return response;
}

std::string Escape(std::string_view text) {
  if (text.empty()) return {};
  const std::unique_ptr<char, decltype(&curl_free)> escaped(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  return escaped.get();
}

}  // namespace headwater::http
