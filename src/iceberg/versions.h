#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "store/object_store.h"

namespace headwater::iceberg {

// What stands in for a catalog: a folder's vN.metadata.json files, of which the highest is the
// table, and version-hint.text, which tells readers where to look.
class Versions {
 public:
  // Each version lists every snapshot, so only this many before the newest are kept.
  static constexpr int64_t kKept = 100;

  struct Version {
    int64_t number = 0;
    std::shared_ptr<const std::string> bytes;
  };

  Versions(std::shared_ptr<ObjectStore> store, std::string folder);

  std::string FileOf(int64_t number) const;

  // Nothing if there is no version at all.
  std::optional<Version> ReadNewest() const;

  bool IsNewest(int64_t number) const;

  // Makes `next` durable as the successor of `base`, which is null for the first version. Throws a
  // conflict if `base` is no longer the newest, and kCommitUnknown if the outcome is in doubt.
  void Publish(const Version* base, const Version& next) const;

  // Makes the hint name this version or a later one.
  void AdvanceHint(int64_t number) const;

 private:
  void Create(const Version& next) const;
  std::string HintFile() const;
  std::optional<int64_t> ReadHint() const;
  std::optional<int64_t> ListNewest() const;
  std::optional<Version> ReadNewestFrom(std::optional<int64_t> number) const;

  std::shared_ptr<ObjectStore> store_;
  std::string folder_;
};

}  // namespace headwater::iceberg
