#include "client/mysql/login.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <format>
#include <memory>
#include <ranges>

#include "base/error.h"
#include "model/table_name.h"

namespace headwater::mysql {
namespace {

// In the order of TlsMode.
constexpr std::array<std::string_view, 5> kTlsModes = {"disabled", "preferred", "required",
                                                       "verify_ca", "verify_identity"};

[[noreturn]] void Refuse(const std::string& remedy) {
  throw Error(ErrorKind::kConfig, "the source's url is malformed", remedy);
}

using CurlText = std::unique_ptr<char, decltype(&curl_free)>;

std::string Unescape(std::string_view text) {
  if (text.empty()) return {};
  int size = 0;
  const CurlText plain(
      curl_easy_unescape(nullptr, text.data(), static_cast<int>(text.size()), &size), curl_free);
  return {plain.get(), static_cast<size_t>(size)};
}

void ReadOption(std::string_view option, Login& login) {
  const std::string_view name = option.substr(0, option.find('='));
  const std::string value = Unescape(option.substr(std::min(name.size() + 1, option.size())));
  if (name == "ssl-mode") {
    const auto* const mode = std::ranges::find(kTlsModes, FoldCase(value));
    if (mode == kTlsModes.end())
      Refuse("Give ssl-mode as DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY.");
    login.tls = static_cast<TlsMode>(mode - kTlsModes.begin());
  } else if (name == "ssl-ca") {
    login.tls_ca = value;
  } else if (name == "ssl-cert") {
    login.tls_certificate = value;
  } else if (name == "ssl-key") {
    login.tls_key = value;
  } else {
    Refuse("The options after its ? can be ssl-mode, ssl-ca, ssl-cert and ssl-key.");
  }
}

}  // namespace

Login Login::Parse(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parts(curl_url(), curl_url_cleanup);
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(parts.get(), which, &text, 0);
    return std::string(text != nullptr ? CurlText(text, curl_free).get() : "");
  };
  // A password's own / ? or # would end the host early, and be shown as part of it.
  if (!IsUrl(url) ||
      curl_url_set(parts.get(), CURLUPART_URL, url.c_str(), CURLU_NON_SUPPORT_SCHEME) !=
          CURLUE_OK ||
      part(CURLUPART_USER).empty() || url.contains('#') || part(CURLUPART_PATH).contains('@') ||
      part(CURLUPART_QUERY).contains('@')) {
    Refuse(
        "Write it as mysql://user:password@host:3306/database. In the password, write @ / ? # and "
        "% as %40 %2F %3F %23 and %25.");
  }
  Login login{.host = part(CURLUPART_HOST),
              .user = Unescape(part(CURLUPART_USER)),
              .password = Unescape(part(CURLUPART_PASSWORD)),
              .database = Unescape(part(CURLUPART_PATH).substr(1))};
  if (login.host.starts_with('[')) login.host = login.host.substr(1, login.host.size() - 2);
  if (const std::string port = part(CURLUPART_PORT); !port.empty()) login.port = std::stoi(port);
  const std::string query = part(CURLUPART_QUERY);
  for (const auto option : std::views::split(query, '&'))
    ReadOption(std::string_view(option), login);
  if (!login.tls_ca.empty() && !query.contains("ssl-mode=")) login.tls = TlsMode::kVerifyCa;
  if (login.tls >= TlsMode::kVerifyCa && login.tls_ca.empty())
    Refuse("To verify the server, name the file of its authority, as in &ssl-ca=/path/ca.pem.");
  return login;
}

std::string Login::Address() const { return std::format("{}:{}", host, port); }

}  // namespace headwater::mysql
