#include "api/init.h"

#include <libpq-fe.h>

#include <format>
#include <memory>
#include <system_error>

#include "base/error.h"
#include "source/database.h"
#include "store/object_store.h"

namespace headwater::api {
namespace {

// libpq marks with "*" the options that a form should hide, and with "D" those it should not show.
bool HoldsSecret(const std::string& url) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(
      PQconninfoParse(url.c_str(), nullptr), PQconninfoFree);
  if (!options) return url.find_first_of(":=") != std::string::npos;
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    if (option->val != nullptr && *option->dispchar != '\0') return true;
  }
  return false;
}

[[noreturn]] void RefuseToOverwrite(const std::filesystem::path& file) {
  throw Error(ErrorKind::kConfig, std::format("{} already exists", file.string()),
              "Move it away, or name another file with -c FILE.");
}

}  // namespace

StarterConfig Init(const std::string& url, const std::filesystem::path& file) {
  if (std::error_code ignored; exists(file, ignored)) RefuseToOverwrite(file);

  StarterConfig config;
  if (mysql::IsUrl(url)) {
    const mysql::Login login = mysql::Login::Parse(url);
    config = {.tables = mysql::Survey(login), .type = "mysql", .default_schema = login.database};
    if (login.password.empty()) config.url = url;
  } else {
    config.tables = postgres::Survey(url);
    if (!HoldsSecret(url)) config.url = url;
  }
  if (!OpenLocalStore()->CreateIfAbsent(LocalLocation(file), config.ToYaml())) {
    RefuseToOverwrite(file);
  }
  return config;
}

}  // namespace headwater::api
