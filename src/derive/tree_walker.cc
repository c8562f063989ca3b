#include "derive/tree_walker.h"

#include <arrow/api.h>

#include <format>
#include <ranges>
#include <roaring/roaring64map.hh>

#include "base/arrow_status.h"
#include "derive/batch_store.h"
#include "derive/output.h"
#include "derive/tree.h"

namespace headwater {
namespace {

using Batch = std::shared_ptr<arrow::RecordBatch>;
using Cell = BatchStore::Cell;
using enum TreeDefinition::Inheritance;

constexpr int64_t kNodesPerBatch = 8192;

bool IsTrue(Cell cell) {
  return arrow::bit_util::GetBit(cell.column.buffers[1].data, cell.column.offset + cell.row);
}

int64_t NumberIn(Cell cell) { return cell.column.GetValues<int64_t>(1)[cell.row]; }

void Append(arrow::ArrayBuilder& column, Cell cell) {
  Ok(column.AppendArraySlice(cell.column, cell.row, 1));
}

// Begins a list, and returns what takes its elements.
arrow::ArrayBuilder& BeginList(arrow::ArrayBuilder& column) {
  auto& lists = static_cast<arrow::ListBuilder&>(column);
  Ok(lists.Append());
  return *lists.value_builder();
}

class Walk {
 public:
  Walk(const DerivedSpec& spec, const Schema& columns, const NextBatch& nodes)
      : tree_(spec.derivation.tree.value()),
        columns_(columns),
        nodes_(nodes, spec.writer.cache_dir, spec.memory_bytes),
        builder_(Ok(
            arrow::RecordBatchBuilder::Make(ToArrow(columns), arrow::default_memory_pool(), 0))) {
    // The join has given a node twice if its parent's id is of two.
    const int numbers = Tree::kFirstValue + static_cast<int>(tree_.inherit.size());
    const auto is_in_place = [&](int64_t node) {
      return NumberIn(nodes_.At(node, numbers)) == node;
    };
    const auto all = std::views::iota(int64_t{0}, nodes_.size());
    if (const auto twice = std::ranges::partition_point(all, is_in_place); twice != all.end()) {
      const int64_t parent = NumberIn(nodes_.At(*twice, Tree::kParent));
      const auto found = std::ranges::partition_point(
          all, [&](int64_t node) { return NumberIn(nodes_.At(node, numbers)) < parent; });
      throw BadKey(columns_, *KeyOf(*found));
    }
  }

  Batch Next() {
    if (next_ == nodes_.size()) return nullptr;
    for (const int64_t end = std::min(next_ + kNodesPerBatch, nodes_.size()); next_ < end; ++next_)
      Add(next_);
    nodes_.Trim();
    return Ok(builder_->Flush());
  }

 private:
  enum class State { kOk, kOrphan, kCycle };

  Batch KeyOf(int64_t node) const {
    arrow::ArrayVector cells;
    for (const int column : columns_.key) {
      const Cell cell = nodes_.At(node, Tree::kId + column);
      cells.push_back(cell.column.ToArray()->Slice(cell.row, 1));
    }
    return arrow::RecordBatch::Make(ToArrow(Schema{KeyFields(columns_)}), 1, std::move(cells));
  }

  // Sets the path, from the node up. In a cycle it comes back to the node that it passed at the
  // last power of two.
  State Climb(int64_t node) {
    path_.clear();
    for (;; node = NumberIn(nodes_.At(node, Tree::kParent))) {
      if (!path_.empty() && node == path_[std::bit_floor(path_.size()) - 1]) return State::kCycle;
      if (!cut_off_[0].isEmpty() && cut_off_[0].contains(uint64_t(node))) return State::kOrphan;
      if (!cut_off_[1].isEmpty() && cut_off_[1].contains(uint64_t(node))) return State::kCycle;
      path_.push_back(node);
      if (nodes_.At(node, Tree::kParent).is_null())
        return IsTrue(nodes_.At(node, Tree::kIsRoot)) ? State::kOk : State::kOrphan;
    }
  }

  void Add(int64_t node) {
    const State state = Climb(node);
    int at = 0;
    const auto next_column = [&]() -> arrow::ArrayBuilder& { return *builder_->GetField(at++); };
    for (const int column : columns_.key)
      Append(next_column(), nodes_.At(node, Tree::kId + column));
    if (state == State::kOk) {
      const int depth = static_cast<int>(path_.size()) - 1;
      if (depth > TreeWalker::kMaxDepth)
        throw Error(
            ErrorKind::kInput,
            std::format("a tree has at most {} levels, and the node with {} is deeper",
                        TreeWalker::kMaxDepth, DescribeRow(KeyFields(columns_), *KeyOf(node))),
            "Move it, or one above it, nearer to the root.");
      Append(next_column(), nodes_.At(path_.back(), Tree::kId));
      Ok(static_cast<arrow::Int32Builder&>(next_column()).Append(depth));
      arrow::ArrayBuilder& ancestors = BeginList(next_column());
      for (const int64_t above : path_ | std::views::drop(1) | std::views::reverse)
        Append(ancestors, nodes_.At(above, Tree::kId));
      const auto stop = std::ranges::find_if(
          path_, [this](int64_t above) { return IsTrue(nodes_.At(above, Tree::kStops)); });
      if (stop != path_.end()) path_.erase(stop + 1, path_.end());
    } else {
      for (const int64_t above : path_) cut_off_[state == State::kCycle].add(uint64_t(above));
      for (int unknown = 0; unknown < 3; ++unknown) Ok(next_column().AppendNull());
      path_ = {node};
    }
    for (const auto& [value, inherited] : std::views::enumerate(tree_.inherit))
      Inherit(Tree::kFirstValue + static_cast<int>(value), inherited.second, next_column());
    Ok(static_cast<arrow::StringBuilder&>(next_column())
           .Append(state == State::kOk       ? "ok"
                   : state == State::kOrphan ? "orphan"
                                             : "cycle"));
  }

  void Inherit(int value, TreeDefinition::Inheritance how, arrow::ArrayBuilder& column) const {
    arrow::ArrayBuilder* const elements = how == kUnion ? &BeginList(column) : nullptr;
    for (const int64_t node : path_) {
      const Cell cell = nodes_.At(node, value);
      if (cell.is_null()) continue;
      if (how == kNearest) return Append(column, cell);
      const int32_t* const bounds = cell.column.GetValues<int32_t>(1) + cell.row;
      Ok(elements->AppendArraySlice(cell.column.child_data[0], bounds[0], bounds[1] - bounds[0]));
    }
    if (how == kNearest) Ok(column.AppendNull());
  }

  const TreeDefinition& tree_;
  const Schema& columns_;
  BatchStore nodes_;
  std::unique_ptr<arrow::RecordBatchBuilder> builder_;
  int64_t next_ = 0;
  std::vector<int64_t> path_;
  std::array<roaring::Roaring64Map, 2> cut_off_;  // Known orphans, and known to lead to a cycle.
};

std::vector<int> UnionsOf(const DerivedSpec& spec, const Schema& columns) {
  std::vector<int> unions;
  for (const auto& [name, how] : spec.derivation.tree.value().inherit) {
    if (how == kUnion) unions.push_back(columns.Find(name).value());
  }
  return unions;
}

}  // namespace

TreeWalker::TreeWalker(const DerivedSpec& spec, const Program& program)
    : spec_(spec), program_(program), unions_(UnionsOf(spec, program.columns)) {
  if (!unions_.empty())
    merging_.emplace(
        Select{.sql = {.text = "select list_sort(list_distinct(columns(*))) from given"},
               .tables = {{{"main", "given"}, {KeyFields({program.columns.fields, unions_})}}}});
}

NextBatch TreeWalker::Run(const NextBatch& nodes) {
  return [this, walk = std::make_shared<Walk>(spec_, program_.columns, nodes)] {
    Batch rows = walk->Next();
    if (!rows || !merging_) return rows;
    const Batch merged =
        merging_->RunWhole({Statement::RowsOf({Ok(rows->SelectColumns(unions_))})});
    for (const auto& [column, cells] : std::views::zip(unions_, merged->columns()))
      rows = Ok(rows->SetColumn(column, rows->schema()->field(column), cells));
    return rows;
  };
}

}  // namespace headwater
