#include <xxhash.h>

#include <format>

#include "pipeline/config_parts.h"

namespace headwater {
namespace {

mysql::Login ReadLogin(const Setting& url, const HostSetting& host) {
  mysql::Login login = Parse(url, "a MySQL url", mysql::Login::Parse);
  if (const auto command = host.Find("password_command")) login.password_command = command->Text();
  for (std::string* file : {&login.tls_ca, &login.tls_certificate, &login.tls_key}) {
    if (!file->empty()) *file = host.base / *file;
  }
  return login;
}

}  // namespace

mysql::SourceOptions ReadMysqlHost(const HostSetting& host, const std::string& warehouse) {
  const std::string job = std::format("{}\n{}\n{}", warehouse, host.source_name, host.name);
  mysql::SourceOptions options{
      .lock = std::format("headwater_{:016x}", XXH3_64bits(job.data(), job.size()))};
  for (const Setting& url : host.url.is_list() ? host.url.Items() : std::vector{host.url})
    options.servers.push_back(ReadLogin(url, host));
  if (options.servers.empty())
    host.url.Refuse("the list is empty", "Give a url, or several of one replica set.");
  if (const auto replica = host.Find("copy_from")) options.copy_from = ReadLogin(*replica, host);
  return options;
}

}  // namespace headwater
