#include "table/row_marks.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "table/file_scan.h"

namespace headwater {
namespace {

using nlohmann::json;

constexpr int kVersion = 1;

}  // namespace

roaring::Roaring& RowMarks::RowsOf(FileNumber file) {
  const auto [entry, is_new] = marked_.try_emplace(file);
  if (is_new) entry->second.file = {.path = files_[file].path, .row_count = files_[file].row_count};
  return entry->second.rows;
}

void RowMarks::Add(const RowSet& rows) {
  for (const auto& [file, some] : rows.files()) RowsOf(file) |= some;
}

bool RowMarks::Contains(RowLocation row) const {
  const auto found = marked_.find(row.file);
  return found != marked_.end() && found->second.rows.contains(row.row);
}

RowSet RowMarks::Take(const RowSet& rows) {
  RowSet taken;
  for (const auto& [file, some] : rows.files()) {
    const auto found = marked_.find(file);
    if (found == marked_.end() || !found->second.rows.intersect(some)) continue;
    taken.Add(file, found->second.rows & some);
    found->second.rows -= some;
  }
  return taken;
}

void RowMarks::Move(const Compaction::Group& group, FileNumber first_output) {
  const auto marked_in = [this](const Compaction::Input& input) {
    const auto found = marked_.find(input.number);
    return found == marked_.end() ? roaring::Roaring() : found->second.rows;
  };
  for (const auto& [file, row] : group.PlacesOf(marked_in)) RowsOf(first_output + file).add(row);
}

roaring::Roaring RowMarks::GoneOf(FileNumber file, const Marked& marked) const {
  if (!files_.Contains(file) || files_[file].removal_staged) return marked.rows;
  return marked.rows & files_[file].deleted;
}

void RowMarks::Prune() {
  for (auto& [file, marked] : marked_) {
    marked.rows -= GoneOf(file, marked);
    marked.rows.runOptimize();
  }
  std::erase_if(marked_, [](const auto& entry) { return entry.second.rows.isEmpty(); });
}

void RowMarks::Follow() {
  std::vector<Marked> gone;
  gone.reserve(marked_.size());
  for (const auto& [file, marked] : marked_) gone.push_back({marked.file, GoneOf(file, marked)});
  Prune();
  for (const auto& [file, rows] : gone) FindAgain(file, rows);
}

void RowMarks::FindAgain(const FileSet::File& file, const roaring::Roaring& rows) {
  std::vector<KeyHash> keys;
  VisitVersions(table_.store(), table_.schema(), file, rows,
                [&](const RowVersion& row) { keys.push_back(row.key); });
  std::ranges::sort(keys);
  for (const std::optional<RowLocation>& place : index_.Find(keys)) {
    if (place) RowsOf(place->file).add(place->row);
  }
}

std::string RowMarks::Serialize() const {
  json list = json::array();
  for (const auto& [file, rows] : marked_ | std::views::values) {
    std::vector<uint8_t> bitmap(rows.getSizeInBytes());
    rows.write(reinterpret_cast<char*>(bitmap.data()));
    list.push_back({file.path, file.row_count, json::binary(std::move(bitmap))});
  }
  std::string bytes;
  json::to_cbor({{"version", kVersion}, {"files", std::move(list)}}, bytes);
  return bytes;
}

bool RowMarks::Load(const std::string& bytes) {
  try {
    const json stored = json::from_cbor(bytes);
    if (stored.at("version") != kVersion) return false;
    for (const json& entry : stored.at("files")) {
      const FileSet::File file{.path = entry.at(0), .row_count = entry.at(1)};
      const auto& bitmap = entry.at(2).get_binary();
      const auto rows =
          roaring::Roaring::readSafe(reinterpret_cast<const char*>(bitmap.data()), bitmap.size());
      if (!roaring_bitmap_internal_validate(&rows.roaring, nullptr)) return false;
      if (const std::optional<FileNumber> number = files_.Find(file.path)) {
        RowsOf(*number) |= rows;
      } else {
        FindAgain(file, rows);
      }
    }
    Follow();
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInput) throw;
    return false;
  } catch (const json::exception&) {
    return false;
  } catch (const std::runtime_error&) {  // A damaged bitmap.
    return false;
  }
}

}  // namespace headwater
