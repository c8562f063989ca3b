#include "iceberg/manifest_set.h"

#include <algorithm>
#include <format>
#include <functional>
#include <unordered_set>
#include <utility>

#include "base/error.h"
#include "base/random.h"
#include "base/tiers.h"

namespace headwater::iceberg {
namespace {

constexpr size_t kFilesPerManifest = 512;
constexpr size_t kManifestsPerMerge = 8;

size_t HashOf(const std::string& path) { return std::hash<std::string>()(path); }

std::vector<size_t> LivePathHashes(std::span<const ManifestEntry> entries) {
  std::vector<size_t> hashes;
  for (const ManifestEntry& entry : entries) {
    if (entry.status != EntryStatus::kDeleted) hashes.push_back(HashOf(entry.file.id()));
  }
  return hashes;
}

}  // namespace

// Writes the manifests of one commit, and counts the files that they add and remove.
class ManifestSet::ChildWriter {
 public:
  ChildWriter(ObjectStore& store, const Layout& layout, const std::string& folder,
              const SnapshotUpdate& update, const Snapshot& child)
      : store_(store),
        layout_(layout),
        update_(update),
        child_(child),
        prefix_(std::format("{}/{}-m", folder, RandomUuid())) {
    for (const std::string& path : update.removed) removed_hashes_.insert(HashOf(path));
  }

  // The members that are left alone, and manifests that take the place of the others. All hold data
  // files, or all delete files.
  std::vector<std::shared_ptr<Member>> CarryOver(std::vector<std::shared_ptr<Member>> members) {
    std::ranges::stable_sort(members, std::greater(), LiveFiles);
    std::vector<size_t> small;
    for (const auto& member : members) {
      if (LiveFiles(member) < kFilesPerManifest / 2) small.push_back(LiveFiles(member));
    }
    const size_t first_merged = members.size() - CountToMerge(small, kManifestsPerMerge);

    std::vector<std::shared_ptr<Member>> carried;
    std::vector<ManifestEntry> entries;
    for (size_t at = 0; at < members.size(); ++at) {
      if (!TakeEntries(*members[at], at >= first_merged, entries)) carried.push_back(members[at]);
      if (entries.size() >= kFilesPerManifest / 2 ||
          (at + 1 == members.size() && !entries.empty())) {
        carried.push_back(Write(std::exchange(entries, {})));
      }
    }
    return carried;
  }

  // A manifest of the added data files, or of the added delete files. Null if there are none.
  std::shared_ptr<Member> WriteAdded(bool deletes) {
    std::vector<ManifestEntry> entries;
    for (const DataFile& file : update_.added) {
      if ((file.content != Content::kData) != deletes) continue;
      entries.push_back({.status = EntryStatus::kAdded, .snapshot = child_.id, .file = file});
      added_.Add(file);
    }
    return entries.empty() ? nullptr : Write(entries);
  }

  const FileTally& added() const { return added_; }
  const FileTally& removed() const { return removed_; }

 private:
  static size_t LiveFiles(const std::shared_ptr<Member>& member) {
    return member->manifest.added.files + member->manifest.existing.files;
  }

  // Appends the member's entries as the child has them, unless the member can stay as it is.
  bool TakeEntries(Member& member, bool merged, std::vector<ManifestEntry>& taken) {
    bool changed = merged || (update_.forgets_removed && member.manifest.deleted.files > 0);
    if (!changed && !MayHoldRemoved(member)) return false;
    std::vector<ManifestEntry> entries = ReadLiveEntries(store_, layout_, member.manifest);
    member.path_hashes = LivePathHashes(entries);
    for (ManifestEntry& entry : entries) {
      entry.status = EntryStatus::kExisting;
      if (!update_.removed.contains(entry.file.id())) continue;
      entry.status = EntryStatus::kDeleted;
      entry.snapshot = child_.id;
      entry.file.metrics.clear();  // Bounds are values, which must not outlive their file.
      removed_.Add(entry.file);
      changed = true;
    }
    if (changed) std::ranges::move(entries, std::back_inserter(taken));
    return changed;
  }

  bool MayHoldRemoved(const Member& member) const {
    if (removed_hashes_.empty()) return false;
    return !member.path_hashes || std::ranges::any_of(*member.path_hashes, [this](size_t hash) {
      return removed_hashes_.contains(hash);
    });
  }

  std::shared_ptr<Member> Write(std::span<const ManifestEntry> entries) {
    const std::string path = std::format("{}{}.avro", prefix_, written_++);
    return std::make_shared<Member>(WriteManifest(store_, path, layout_, child_, entries),
                                    LivePathHashes(entries));
  }

  ObjectStore& store_;
  const Layout& layout_;
  const SnapshotUpdate& update_;
  const Snapshot& child_;
  std::string prefix_;
  std::unordered_set<size_t> removed_hashes_;
  int written_ = 0;
  FileTally added_;
  FileTally removed_;
};

ManifestSet ManifestSet::Read(ObjectStore& store, const Layout& layout, const Snapshot* snapshot) {
  ManifestSet set;
  if (snapshot == nullptr) return set;
  for (Manifest& manifest : ReadManifestList(store, *snapshot)) {
    set.members_.push_back(std::make_shared<Member>(std::move(manifest)));
  }
  if (const std::optional<FileTally> totals = FileTally::FromTotals(snapshot->summary)) {
    set.totals_ = *totals;
  } else {
    for (const DataFile& file : ReadLiveFiles(store, layout, *snapshot)) set.totals_.Add(file);
  }
  return set;
}

ManifestSet ManifestSet::WriteChild(ObjectStore& store, const Layout& layout,
                                    const std::string& folder, const SnapshotUpdate& update,
                                    Snapshot& child) {
  ChildWriter writer(store, layout, folder, update, child);
  ManifestSet next;
  for (const bool deletes : {false, true}) {
    std::vector<std::shared_ptr<Member>> members;
    std::ranges::copy_if(members_, std::back_inserter(members), [&](const auto& member) {
      return member->manifest.has_live_files() && member->manifest.holds_deletes == deletes;
    });
    std::ranges::move(writer.CarryOver(std::move(members)), std::back_inserter(next.members_));
  }
  Assert(writer.removed().data_files + writer.removed().delete_files >= std::ssize(update.removed),
         "only live files are removed");
  for (const bool deletes : {false, true}) {
    if (auto member = writer.WriteAdded(deletes)) next.members_.push_back(std::move(member));
  }

  for (auto& member : next.members_) {
    if (!child.first_row_id || member->manifest.holds_deletes || member->manifest.first_row_id)
      continue;
    member = std::make_shared<Member>(*member);  // The parent's stays as it is.
    member->manifest.first_row_id = *child.first_row_id + child.added_rows;
    child.added_rows += member->manifest.added.rows + member->manifest.existing.rows;
  }

  child.summary = Summarize(totals_, writer.added(), writer.removed());
  if (update.keeps_rows) child.summary["operation"] = "replace";
  if (update.base) child.summary["operation"] = "overwrite";
  next.totals_ = FileTally::FromTotals(child.summary).value();
  child.summary.insert(update.summary.begin(), update.summary.end());
  // Some stores allow only the form of name that Iceberg's libraries give.
  child.manifest_list =
      std::format("{}/snap-{}-1-{}.avro", folder, std::to_underlying(child.id), RandomUuid());
  std::vector<const Manifest*> manifests;
  manifests.reserve(next.members_.size());
  for (const auto& member : next.members_) manifests.push_back(&member->manifest);
  WriteManifestList(store, child, manifests);
  return next;
}

std::vector<DataFile> ReadLiveFiles(ObjectStore& store, const Layout& layout,
                                    const Snapshot& snapshot) {
  std::vector<DataFile> files;
  for (const Manifest& manifest : ReadManifestList(store, snapshot)) {
    for (ManifestEntry& entry : ReadLiveEntries(store, layout, manifest)) {
      files.push_back(std::move(entry.file));
    }
  }
  return files;
}

}  // namespace headwater::iceberg
