#include "derive/tree_parents.h"

#include <arrow/api.h>

#include <algorithm>
#include <ranges>

#include "derive/tree.h"
#include "sql/spill_folder.h"
#include "table/index_merge.h"

namespace headwater {
namespace {

using Batch = std::shared_ptr<arrow::RecordBatch>;

// Indexes the nodes by their ids, and then seeks their parents there. Both go a part at a time,
// which stands for a file in the index.
class Linker {
 public:
  Linker(BatchStore& nodes, const DerivedSpec& spec)
      : nodes_(nodes),
        part_rows_(BatchStore::kBatchRows *
                   (1 + spec.max_hashed_rows() / 4 / BatchStore::kBatchRows)),
        folder_(spec.writer.cache_dir) {
    IndexMerge merge;
    for (uint32_t part = 0; part * part_rows_ < nodes.size(); ++part) {
      const std::vector<KeyHash> ids = HashesOf(part, Tree::kId);
      IndexRunWriter writer(folder_.path(), ids.size());
      for (const uint32_t row : SortByHash(ids)) writer.Add({ids[row], 0, row});
      merge.files.push_back(std::to_string(part));
      merge.deleted.emplace_back();
      ids_ = writer.Finish({&merge.files.back(), 1}, 0);
      merge.inputs.push_back({ids_, {part}});
    }
    if (merge.inputs.size() > 1) ids_ = merge.Run(folder_.path());
  }

  Batch Next() {
    const int64_t first = next_part_ * part_rows_;
    if (first >= nodes_.size()) return nullptr;
    const std::vector<KeyHash> sought = HashesOf(next_part_++, Tree::kParent);
    std::vector<int64_t> numbers(sought.size(), TreeParents::kMissing);
    const IndexEntry* released = ids_->entries().data();
    for (const uint32_t row : SortByHash(sought)) {
      const std::span<const IndexEntry> near = ids_->Near(sought[row]);
      for (const IndexEntry& entry : near) {
        if (entry.key != sought[row]) continue;
        numbers[row] = numbers[row] == TreeParents::kMissing ? entry.file * part_rows_ + entry.row
                                                             : TreeParents::kAmbiguous;
        if (numbers[row] == TreeParents::kAmbiguous) break;
      }
      if (near.data() < released + IndexRun::kEntriesPerRelease) continue;
      ids_->Release();
      released = near.data();
    }
    for (const auto& [row, number] : std::views::enumerate(numbers)) {
      if (nodes_.At(first + row, Tree::kParent).is_null()) number = TreeParents::kNone;
    }
    const int64_t count = std::ssize(numbers);
    return arrow::RecordBatch::Make(arrow::schema({arrow::field("parent", arrow::int64())}), count,
                                    {std::make_shared<arrow::Int64Array>(
                                        count, arrow::Buffer::FromVector(std::move(numbers)))});
  }

 private:
  std::vector<KeyHash> HashesOf(int64_t part, int column) {
    std::vector<KeyHash> hashes;
    const int64_t end = std::min((part + 1) * part_rows_, nodes_.size());
    for (int64_t row = part * part_rows_; row < end; row += BatchStore::kBatchRows) {
      std::ranges::copy(HashKeys(nodes_.BatchAt(row), std::array<int, 2>{column, Tree::kHome}),
                        std::back_inserter(hashes));
      nodes_.Trim();
    }
    return hashes;
  }

  BatchStore& nodes_;
  const int64_t part_rows_;
  const SpillFolder folder_;
  std::shared_ptr<const IndexRun> ids_;
  int64_t next_part_ = 0;
};

}  // namespace

TreeParents::TreeParents(BatchStore& nodes, const DerivedSpec& spec)
    : numbers_(std::bind_front(&Linker::Next, std::make_shared<Linker>(nodes, spec)),
               spec.writer.cache_dir, spec.memory_bytes / 2) {}

}  // namespace headwater
