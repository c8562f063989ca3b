#include <algorithm>
#include <format>

#include "pipeline/config_parts.h"
#include "store/object_store.h"

namespace headwater {
namespace {

std::filesystem::path ReadFolder(const Setting& setting, const std::filesystem::path& base,
                                 const char* remedy) {
  std::string text = setting.Text();
  if (text.starts_with("file:///")) text.erase(0, std::string_view("file://").size());
  if (text.contains("://")) setting.Refuse("this kind of URL is not supported", remedy);
  if (text.starts_with('~')) setting.Refuse("~ is not expanded", "Write ${HOME} instead.");
  return (base / text).lexically_normal();
}

std::string WithoutTrailingSlash(std::string text) {
  while (text.ends_with('/')) text.pop_back();
  return text;
}

}  // namespace

std::string ReadLocation(const Setting& setting, const std::filesystem::path& base) {
  constexpr const char* kRemedy = "Give a path, such as ./lake, or s3://bucket/prefix.";
  if (!setting.Text().starts_with("s3://"))
    return LocalLocation(ReadFolder(setting, base, kRemedy));
  std::string location = WithoutTrailingSlash(setting.Text());
  const std::string path = location.substr(std::min<size_t>(location.size(), 5));
  if (path.empty() || path.starts_with('/') || path.contains("//") ||
      path.substr(0, path.find('/')).contains(':')) {
    setting.Refuse("it must be a bucket and a prefix, with no host, credentials or empty part",
                   kRemedy);
  }
  return location;
}

std::string ReadUrl(const Setting& setting) {
  std::string url = WithoutTrailingSlash(setting.Text());
  if ((!url.starts_with("http://") && !url.starts_with("https://")) ||
      url.find_first_of("@?") != std::string::npos) {
    setting.Refuse("it must be an http or https URL, with no credentials or query",
                   "Write it like https://host:8181/path.");
  }
  return url;
}

namespace {

void ReadS3(const Setting& setting, Config& config) {
  setting.AllowKeys({"endpoint", "region", "path_style", "cache_size"});
  if (const auto endpoint = setting.Find("endpoint")) config.s3.endpoint = ReadUrl(*endpoint);
  if (const auto region = setting.Find("region")) config.s3.region = region->Text();
  if (const auto style = setting.Find("path_style")) config.s3.path_style = ReadFlag(*style);
  if (const auto size = setting.Find("cache_size")) config.s3_cache_size = ReadSize(*size, "0B");
}

iceberg::RestOptions ReadCatalog(const Setting& setting) {
  setting.AllowKeys({"type", "uri", "warehouse", "place_tables", "token", "oauth2", "sigv4"});
  ReadChoice<bool>(setting.Require("type", "rest"), {{"rest", true}});
  iceberg::RestOptions options{.uri = ReadUrl(setting.Require("uri", "https://host:8181"))};
  if (const auto warehouse = setting.Find("warehouse")) options.warehouse = warehouse->Text();
  if (const auto places = setting.Find("place_tables")) options.places_tables = ReadFlag(*places);
  if (std::ranges::count_if(std::array{"token", "oauth2", "sigv4"},
                            [&](const char* key) { return setting.Find(key).has_value(); }) > 1) {
    setting.Refuse("it has several ways to authenticate", "Keep one of token, oauth2 and sigv4.");
  }
  if (const auto token = setting.Find("token")) options.token = token->Text();
  if (const auto oauth = setting.Find("oauth2")) {
    oauth->AllowKeys({"client_id", "client_secret", "token_uri", "scope"});
    options.client_id = oauth->Require("client_id", "headwater").Text();
    options.client_secret = oauth->Require("client_secret", "${CATALOG_SECRET}").Text();
    if (const auto uri = oauth->Find("token_uri")) options.token_uri = ReadUrl(*uri);
    if (const auto scope = oauth->Find("scope")) options.scope = scope->Text();
  }
  if (const auto sigv4 = setting.Find("sigv4")) {
    sigv4->AllowKeys({"service", "region"});
    options.sigv4_service = sigv4->Require("service", "glue").Text();
    options.sigv4_region = sigv4->Require("region", "eu-west-1").Text();
  }
  return options;
}

}  // namespace

void ReadStorage(const Setting& root, const std::filesystem::path& base, Config& config) {
  config.warehouse = ReadLocation(root.Require("warehouse", "./lake"), base);
  const auto cache_dir = root.Find("cache_dir");
  config.cache_dir = cache_dir
                         ? ReadFolder(*cache_dir, base, "Give a local path, such as ./.headwater.")
                         : (base / ".headwater").lexically_normal();
  if (const auto s3 = root.Find("s3")) ReadS3(*s3, config);
  if (const auto catalog = root.Find("catalog")) config.catalog = ReadCatalog(*catalog);
  config.s3.needs_exclusive_create = !config.catalog;
}

}  // namespace headwater
