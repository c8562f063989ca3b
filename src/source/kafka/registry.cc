#include "source/kafka/registry.h"

#include <nlohmann/json.hpp>

#include <format>
#include <mutex>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/units.h"
#include "client/http.h"

namespace headwater::kafka {
namespace {

using Json = nlohmann::json;

constexpr int kSchemaNotFound = 40403;
constexpr size_t kMaxReferences = 1000;

// So that a run of bad messages is not a run of requests.
constexpr Duration kUnknownFor = std::chrono::seconds(5);

class Registry {
 public:
  explicit Registry(RegistryOptions options) : options_(std::move(options)) {}

  std::shared_ptr<const avro::Schema> Find(int32_t id) {
    const std::scoped_lock lock(mutex_);
    if (const auto known = schemas_.find(id); known != schemas_.end()) return known->second;
    std::erase_if(unknown_until_, [](const auto& each) { return each.second < Now(); });
    try {
      const Json stored =
          unknown_until_.contains(id) ? Json() : Get(std::format("/schemas/ids/{}", id));
      if (stored.is_null()) {
        unknown_until_.emplace(id, Now() + kUnknownFor);
        FailRecord(std::format("the registry has no schema {}", id),
                   "Check that `schema_registry` is the one that its producer uses.");
      }
      if (stored.value("schemaType", "AVRO") != "AVRO")
        FailRecord(std::format("its schema, {}, is not Avro's", id), "Check the table's `format`.");
      // As the branches of a union, each schema knows the names in those before it.
      std::string all;
      std::set<std::string> seen;
      Gather(stored, seen, all);
      all.front() = '[';
      return schemas_[id] = avro::Schema::Parse(all + "]")->children.at(seen.size()).type;
    } catch (const Json::exception&) {
      throw NotARegistry();
    }
  }

 private:
  Error NotARegistry() const {
    return {ErrorKind::kConfig, options_.url + " does not answer as a schema registry does",
            "Correct `schema_registry`. It is the URL that /schemas/ids/1 follows."};
  }

  void Gather(const Json& stored, std::set<std::string>& seen, std::string& all) {
    for (const Json& reference : stored.value("references", Json())) {
      const std::string path = std::format("/subjects/{}/versions/{}",
                                           http::Escape(reference.at("subject").get<std::string>()),
                                           reference.at("version").get<int>());
      if (seen.size() == kMaxReferences) FailRecord("its schema has too many references");
      if (seen.insert(path).second) Gather(Get(path), seen, all);
    }
    all += "," + stored.at("schema").get<std::string>();
  }

  // Null for a schema that it does not have.
  Json Get(const std::string& path) {
    const http::Response response = client_.Send(
        {.url = options_.url + path, .user = options_.user, .password = options_.password});
    const int status = response.status;
    if (status == 200) return Json::parse(response.body);
    if (status == 404 && Json::parse(response.body).value("error_code", 0) == kSchemaNotFound)
      return {};
    if (status == 401 || status == 403)
      throw Error(ErrorKind::kConfig, options_.url + " refuses us",
                  "Give `schema_registry` a `user` and `password` that may read schemas.");
    if (status != 0 && status != 408 && status != 429 && status < 500) throw NotARegistry();
    throw Error(ErrorKind::kTransient,
                std::format("cannot reach the schema registry at {}: {}", options_.url,
                            status == 0 ? response.body : std::format("status {}", status)),
                "Check that it is up. The messages wait for it.");
  }

  const RegistryOptions options_;
  http::Client client_;
  std::mutex mutex_;
  std::map<int32_t, std::shared_ptr<const avro::Schema>> schemas_;
  std::map<int32_t, Timestamp> unknown_until_;
};

}  // namespace

avro::SchemaRegistry OpenRegistry(RegistryOptions options) {
  return std::bind_front(&Registry::Find, std::make_shared<Registry>(std::move(options)));
}

}  // namespace headwater::kafka
