#include "client/redis.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <hiredis/hiredis.h>
#include <sys/time.h>

#include <algorithm>
#include <format>

#include "base/error.h"

namespace headwater::redis {
namespace {

constexpr int kDefaultPort = 6379;

// Only the code of an error is shown, since the rest may quote a key.
Error Refusal(std::string_view message) {
  const std::string_view code = message.substr(0, message.find(' '));
  const std::string cause = std::format("Redis refuses with {}", code);
  if (code == "WRONGPASS" || code == "NOAUTH" || code == "NOPERM")
    return {ErrorKind::kConfig, cause, "Check the user and the password, and what they may do."};
  if (code == "WRONGTYPE")
    return {ErrorKind::kInput, cause, "A key holds another kind of value. Check `format`."};
  if (code == "MOVED")
    return {ErrorKind::kConfig, cause, "Name a server that is not in cluster mode, or a proxy."};
  return {ErrorKind::kTransient, cause, "See the server's log."};
}

Reply Read(const redisReply& reply) {
  if (reply.type == REDIS_REPLY_ERROR) throw Refusal({reply.str, reply.len});
  Reply read;
  if (reply.type == REDIS_REPLY_INTEGER) read.text = std::to_string(reply.integer);
  if (reply.str != nullptr) read.text.emplace(reply.str, reply.len);
  for (const redisReply* item : std::span(reply.element, reply.elements))
    read.items.push_back(Read(*item));
  return read;
}

}  // namespace

Login Login::Parse(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  if (!url.starts_with("redis://") ||
      curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), CURLU_NON_SUPPORT_SCHEME) != CURLUE_OK)
    throw Error(ErrorKind::kConfig, "the url is malformed",
                "Write redis://user:password@host:6379/0, with the password percent-encoded.");
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, CURLU_URLDECODE);
    const std::unique_ptr<char, void (*)(void*)> owned(text, curl_free);
    return std::string(text != nullptr ? text : "");
  };
  std::string host = part(CURLUPART_HOST);
  std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
  const std::string port = part(CURLUPART_PORT);
  return {host, port.empty() ? kDefaultPort : std::stoi(port), part(CURLUPART_USER),
          part(CURLUPART_PASSWORD), part(CURLUPART_PATH).substr(1)};
}

Connection::Connection(const Login& login, Duration timeout) : context_(nullptr, redisFree) {
  const timeval limit{timeout.count() / 1'000'000, timeout.count() % 1'000'000};
  redisOptions options{.connect_timeout = &limit, .command_timeout = &limit};
  REDIS_OPTIONS_SET_TCP(&options, login.host.c_str(), login.port);
  context_.reset(redisConnectWithOptions(&options));
  Check();
  fcntl(context_->fd, F_SETFD, FD_CLOEXEC);
  if (!login.password.empty())
    Run(Command{"AUTH", login.user.empty() ? "default" : login.user, login.password});
  if (!login.database.empty()) Run(Command{"SELECT", login.database});
}

void Connection::Check() const {
  if (context_->err == 0) return;
  throw Error(ErrorKind::kTransient, std::format("cannot reach Redis: {}", context_->errstr),
              "Check that it is running, and the host and port in the url.");
}

std::vector<Reply> Connection::Run(std::span<const Command> commands) {
  for (const Command& command : commands) {
    std::vector<const char*> words(command.size());
    std::vector<size_t> sizes(command.size());
    std::ranges::transform(command, words.begin(), &std::string::c_str);
    std::ranges::transform(command, sizes.begin(), &std::string::size);
    redisAppendCommandArgv(context_.get(), static_cast<int>(words.size()), words.data(),
                           sizes.data());
  }
  std::vector<Reply> replies;
  while (replies.size() < commands.size()) {
    void* reply = nullptr;
    redisGetReply(context_.get(), &reply);
    const std::unique_ptr<void, void (*)(void*)> owned(reply, freeReplyObject);
    Check();
    replies.push_back(Read(*static_cast<redisReply*>(reply)));
  }
  return replies;
}

}  // namespace headwater::redis
