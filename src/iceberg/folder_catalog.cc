#include <format>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "iceberg/catalog.h"
#include "iceberg/versions.h"

namespace headwater::iceberg {
namespace {

// Engines write a local folder as "file:///a", "file:/a" or "/a/".
std::string_view Bare(std::string_view location) {
  location.remove_prefix(location.starts_with('/') ? 0 : location.find(':') + 1);
  while (location.starts_with('/')) location.remove_prefix(1);
  while (location.ends_with('/')) location.remove_suffix(1);
  return location;
}

class FolderCatalog final : public Catalog {
 public:
  FolderCatalog(std::shared_ptr<ObjectStore> store, std::string location)
      : store_(std::move(store)),
        location_(std::move(location)),
        versions_(store_, location_ + "/metadata") {}

  std::optional<Version> Load() override {
    const std::optional<Versions::Version> newest = versions_.ReadNewest();
    if (!newest) return std::nullopt;
    Metadata metadata = Metadata::Parse(*newest->bytes, versions_.FileOf(newest->number));
    if (Bare(metadata.location()) != Bare(location_)) {
      throw Error(
          ErrorKind::kInput,
          std::format("the table at {} was moved or copied from {}, and Iceberg names its "
                      "files by their full paths",
                      location_, metadata.location()),
          "Move the warehouse back, or remove the table's folder to copy the table afresh.");
    }
    return Describe(std::move(metadata), *newest);
  }

  Version Create(const Definition& definition) override {
    if (versions_.ReadNewest()) {
      throw Error(ErrorKind::kConflict, "another writer has created a table at " + location_,
                  "Run only one writer for each table.");
    }
    return Write(nullptr, 1, Metadata::New(location_, definition));
  }

  bool IsNewest(const Version& version) override { return versions_.IsNewest(version.number); }

  Version Publish(const Version& base, std::optional<Snapshot> snapshot,
                  const MetadataEdit& edit) override {
    const Versions::Version stored{base.number, base.bytes};
    return Write(&stored, base.number + 1,
                 base.metadata.With(std::move(snapshot), edit, base.file));
  }

  void Announce(const Version& version) override { versions_.AdvanceHint(version.number); }
  bool fences_on_any_edit() const override { return true; }

  SideFolder side_folder() const override { return {store_, location_ + kSideFolderName}; }

  std::string HowToRemove() const override {
    return "remove the folder " + location_.substr(location_.starts_with("file://") ? 7 : 0);
  }

 private:
  Version Write(const Versions::Version* base, int64_t number, Metadata metadata) const {
    const Versions::Version next{number, std::make_shared<std::string>(metadata.Serialize())};
    versions_.Publish(base, next);
    return Describe(std::move(metadata), next);
  }

  Version Describe(Metadata metadata, const Versions::Version& stored) const {
    return {std::move(metadata), store_,      location_, versions_.FileOf(stored.number),
            stored.number,       stored.bytes};
  }

  std::shared_ptr<ObjectStore> store_;
  std::string location_;
  Versions versions_;
};

}  // namespace

std::shared_ptr<Catalog> InFolder(std::shared_ptr<ObjectStore> store, std::string location) {
  return std::make_shared<FolderCatalog>(std::move(store), std::move(location));
}

}  // namespace headwater::iceberg
