#include "table/index_merge.h"

#include <algorithm>

namespace headwater {
namespace {

struct Cursor {
  std::span<const IndexEntry> rest;
  const IndexMerge::Input* input;
};

}  // namespace

std::shared_ptr<const IndexRun> IndexMerge::Run(const std::filesystem::path& folder) const {
  std::vector<Cursor> cursors;
  size_t total = 0;
  for (const Input& input : inputs) {
    total += input.run->entries().size();
    if (!input.run->entries().empty()) cursors.push_back({input.run->entries(), &input});
  }
  IndexRunWriter writer(folder, total);
  for (size_t taken = 1; !cursors.empty(); ++taken) {
    const auto least =
        std::ranges::min_element(cursors, {}, [](const Cursor& c) { return c.rest.front().key; });
    const IndexEntry& entry = least->rest.front();
    const std::optional<uint32_t> file = least->input->renumbered[entry.file];
    if (file && !deleted[*file].contains(entry.row)) writer.Add({entry.key, *file, entry.row});
    least->rest = least->rest.subspan(1);
    if (least->rest.empty()) cursors.erase(least);
    if (taken % IndexRun::kEntriesPerRelease == 0) {
      for (const Input& input : inputs) input.run->Release();
    }
  }
  return writer.Finish(files, sequence_number);
}

}  // namespace headwater
