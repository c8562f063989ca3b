#include "iceberg/foreign_catalog.h"

#include <charconv>
#include <format>

#include "iceberg/catalog.h"
#include "iceberg/schema_json.h"

namespace headwater::iceberg {
namespace {

class ForeignCatalog : public Catalog {
 public:
  Version Create(const Definition&) final { throw WrittenByAnother(); }
  Version Publish(const Version&, std::optional<Snapshot>, const MetadataEdit&) final {
    throw WrittenByAnother();
  }
  void Announce(const Version&) final {}
  bool fences_on_any_edit() const final { return true; }
  std::string HowToRemove() const final { return "have its engine make it anew"; }
};

class Asked final : public ForeignCatalog {
 public:
  explicit Asked(std::shared_ptr<Catalog> catalog) : catalog_(std::move(catalog)) {}

  std::optional<Version> Load() override { return catalog_->Load(); }
  bool IsNewest(const Version& version) override { return catalog_->IsNewest(version); }
  SideFolder side_folder() const override { return catalog_->side_folder(); }

 private:
  std::shared_ptr<Catalog> catalog_;
};

class Listed final : public ForeignCatalog {
 public:
  Listed(std::shared_ptr<ObjectStore> store, std::string location)
      : store_(std::move(store)), location_(std::move(location)) {}

  std::optional<Version> Load() override {
    const std::string file = FindNewest();
    if (file.empty()) return std::nullopt;
    if (file.ends_with(".gz.metadata.json")) FailUnsupported(file + ": compressed metadata");
    const std::optional<std::string> bytes = store_->Get(file);
    // A file on a local disk can be seen before it is whole.
    if (!bytes || !nlohmann::json::accept(*bytes))
      throw Error(ErrorKind::kTransient, file + " is gone or not whole",
                  "If no commit is under way, remove it.");
    return Version{Metadata::Parse(*bytes, file), store_, location_, file};
  }

  bool IsNewest(const Version& version) override { return FindNewest() == version.file; }
  SideFolder side_folder() const override { return {store_, location_ + kSideFolderName}; }

 private:
  // Of v7.metadata.json, or of 00007-<uuid>.metadata.json. Empty if there is none.
  std::string FindNewest() const {
    const std::string folder = location_ + "/metadata";
    std::map<int64_t, std::vector<std::string>> files;
    for (const std::string& name : store_->List(folder)) {
      int64_t number = 0;
      const char* const end =
          std::from_chars(name.data() + name.starts_with('v'), &name.back(), number).ptr;
      const bool is_numbered =
          name.starts_with('v') ? *end == '.' : *end == '-' && end - name.data() < 8;
      if (is_numbered && name.ends_with(".metadata.json")) files[number].push_back(name);
    }
    if (files.empty()) return {};
    const std::vector<std::string>& newest = files.rbegin()->second;
    if (newest.size() > 1)
      throw Error(ErrorKind::kTransient,
                  std::format("only a catalog can tell whether {}/{} or {} is the table", folder,
                              newest[0], newest[1]),
                  "Read it through `catalog`, or remove the one whose commit failed.");
    return folder + "/" + newest.front();
  }

  std::shared_ptr<ObjectStore> store_;
  std::string location_;
};

}  // namespace

std::shared_ptr<Catalog> ReadOnly(std::shared_ptr<Catalog> catalog) {
  return std::make_shared<Asked>(std::move(catalog));
}

std::shared_ptr<Catalog> ReadOnly(std::shared_ptr<ObjectStore> store, std::string location) {
  return std::make_shared<Listed>(std::move(store), std::move(location));
}

Error WrittenByAnother() {
  return {ErrorKind::kConfig, "it is `external`, so Headwater only reads it",
          "Do that with the engine that writes it."};
}

}  // namespace headwater::iceberg
