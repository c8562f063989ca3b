#include "derive/tree_walker.h"

#include <arrow/api.h>

#include <format>
#include <ranges>
#include <roaring/roaring64map.hh>
#include <unordered_map>

#include "base/arrow_status.h"
#include "derive/batch_store.h"
#include "derive/output.h"
#include "derive/tree.h"
#include "derive/tree_parents.h"
#include "model/columns.h"

namespace headwater {
namespace {

using Batch = std::shared_ptr<arrow::RecordBatch>;
using Cell = BatchStore::Cell;
using enum TreeDefinition::Inheritance;

constexpr size_t kNodesPerBatch = 8192;
constexpr size_t kAncestorsPerBatch = 32 * kNodesPerBatch;

bool IsTrue(Cell cell) {
  return arrow::bit_util::GetBit(cell.column.buffers[1].data, cell.column.offset + cell.row);
}

// A column of lists, whose elements are those of the nodes that it names.
struct Lists {
  Lists() { Ok(ends.Append(0)); }

  std::shared_ptr<arrow::Array> Finish(const std::shared_ptr<arrow::DataType>& type,
                                       const arrow::Array& elements,
                                       const std::shared_ptr<arrow::Buffer>& validity = nullptr) {
    return Ok(arrow::ListArray::FromArrays(type, *Ok(ends.Finish()), elements,
                                           arrow::default_memory_pool(), validity));
  }

  std::vector<int64_t> nodes;
  arrow::Int32Builder ends;
};

// Rows inherit alike if the nearest node that gives them a value is the same.
struct Inherited {
  std::unordered_map<int64_t, uint32_t> numbers;  // Of the values, by that node.
  Lists values;                                   // For `nearest`, just the nodes.
  std::vector<uint32_t> rows;                     // The number of each row's.
};

class Walk {
 public:
  Walk(const DerivedSpec& spec, const Schema& columns, const NextBatch& nodes,
       std::map<std::string, Statement>& merging)
      : tree_(spec.derivation.tree.value()),
        columns_(columns),
        merging_(merging),
        schema_(ToArrow(columns)),
        nodes_(nodes, spec.writer.cache_dir, spec.memory_bytes),
        parents_(nodes_, spec) {}

  Batch Next() {
    if (next_ == nodes_.size()) return nullptr;
    Rows rows;
    rows.inherited.resize(tree_.inherit.size());
    while (next_ < nodes_.size() && rows.own.size() < kNodesPerBatch &&
           rows.ancestors.nodes.size() < kAncestorsPerBatch)
      Add(next_++, rows);
    Batch batch = Finish(rows);
    nodes_.Trim();
    parents_.Trim();
    return batch;
  }

 private:
  enum class State { kOk, kOrphan, kCycle };

  // They name the nodes whose cells they are to have.
  struct Rows {
    std::vector<int64_t> own;
    std::vector<int64_t> roots;
    arrow::Int32Builder depths;
    Lists ancestors;
    std::vector<Inherited> inherited;
    arrow::StringBuilder states;
  };

  // The node's own, or its parent's.
  Batch KeyOf(int64_t node, Tree::Column id) const {
    arrow::ArrayVector cells = {nodes_.Take(id, {&node, 1}), nodes_.Take(Tree::kHome, {&node, 1})};
    cells.resize(columns_.key.size());
    return arrow::RecordBatch::Make(ToArrow(Schema{KeyFields(columns_)}), 1, std::move(cells));
  }

  // Sets the path, from the node up. In a cycle it comes back to the node that it passed at the
  // last power of two.
  State Climb(int64_t node) {
    path_.clear();
    const bool knows_any = !cut_off_[0].isEmpty() || !cut_off_[1].isEmpty();
    for (; node >= 0; node = parents_.Of(node)) {
      if (!path_.empty() && node == path_[std::bit_floor(path_.size()) - 1]) return State::kCycle;
      if (knows_any && cut_off_[0].contains(uint64_t(node))) return State::kOrphan;
      if (knows_any && cut_off_[1].contains(uint64_t(node))) return State::kCycle;
      path_.push_back(node);
    }
    if (node == TreeParents::kAmbiguous)
      throw BadKey(columns_, *KeyOf(path_.back(), Tree::kParent));
    return node == TreeParents::kNone ? State::kOk : State::kOrphan;
  }

  void Add(int64_t node, Rows& rows) {
    const State state = Climb(node);
    rows.own.push_back(node);
    rows.roots.push_back(state == State::kOk ? path_.back() : -1);
    std::vector<int64_t>& ancestors = rows.ancestors.nodes;
    if (state == State::kOk) {
      const int depth = static_cast<int>(path_.size()) - 1;
      if (depth > TreeWalker::kMaxDepth)
        throw Error(ErrorKind::kInput,
                    std::format("a tree has at most {} levels, and the node with {} is deeper",
                                TreeWalker::kMaxDepth,
                                DescribeRow(KeyFields(columns_), *KeyOf(node, Tree::kId))),
                    "Move it, or one above it, nearer to the root.");
      Ok(rows.depths.Append(depth));
      ancestors.insert(ancestors.end(), path_.rbegin(), path_.rend() - 1);
      const auto stop = std::ranges::find_if(
          path_, [this](int64_t above) { return IsTrue(nodes_.At(above, Tree::kStops)); });
      if (stop != path_.end()) path_.erase(stop + 1, path_.end());
    } else {
      for (const int64_t above : path_) cut_off_[state == State::kCycle].add(uint64_t(above));
      Ok(rows.depths.AppendNull());
      path_ = {node};
    }
    Ok(rows.ancestors.ends.Append(static_cast<int32_t>(ancestors.size())));
    for (const auto& [value, inherited] : std::views::enumerate(tree_.inherit))
      Inherit(Tree::kFirstValue + static_cast<int>(value), inherited.second, rows.inherited[value]);
    Ok(rows.states.Append(state == State::kOk       ? "ok"
                          : state == State::kOrphan ? "orphan"
                                                    : "cycle"));
  }

  void Inherit(int value, TreeDefinition::Inheritance how, Inherited& from) const {
    auto givers =
        path_ | std::views::filter([&](int64_t node) { return !nodes_.At(node, value).is_null(); });
    const int64_t nearest = givers.empty() ? -1 : givers.front();
    const auto [known, is_new] = from.numbers.try_emplace(nearest, from.numbers.size());
    from.rows.push_back(known->second);
    if (!is_new) return;
    Lists& values = from.values;
    if (how == kNearest) return values.nodes.push_back(nearest);
    int32_t end = values.ends.GetValue(values.ends.length() - 1);
    for (const int64_t node : givers) {
      const Cell cell = nodes_.At(values.nodes.emplace_back(node), value);
      const int32_t* const bounds = cell.column.GetValues<int32_t>(1) + cell.row;
      end += bounds[1] - bounds[0];
    }
    Ok(values.ends.Append(end));
  }

  Batch Finish(Rows& rows) const {
    arrow::ArrayVector cells;
    const auto next_type = [&] { return schema_->field(static_cast<int>(cells.size()))->type(); };
    for (const int column : columns_.key)
      cells.push_back(nodes_.Take(Tree::kId + column, rows.own));
    cells.push_back(nodes_.Take(Tree::kId, rows.roots));
    const auto depths = cells.emplace_back(Ok(rows.depths.Finish()));
    cells.push_back(rows.ancestors.Finish(
        next_type(), *nodes_.Take(Tree::kId, rows.ancestors.nodes), depths->null_bitmap()));
    for (const auto& [value, from] : std::views::enumerate(rows.inherited)) {
      auto values = nodes_.Take(Tree::kFirstValue + static_cast<int>(value), from.values.nodes);
      if (const auto& [name, how] = tree_.inherit[value]; how == kUnion) {
        values = from.values.Finish(next_type(), *static_cast<arrow::ListArray&>(*values).values());
        const auto given = arrow::RecordBatch::Make(
            arrow::schema({arrow::field(name, next_type())}), values->length(), {values});
        values = Ok(
            merging_.at(name).RunWhole({Statement::RowsOf({given})})->column(0)->View(next_type()));
      }
      cells.push_back(Take(values, from.rows));
    }
    cells.push_back(Ok(rows.states.Finish()));
    return arrow::RecordBatch::Make(schema_, std::ssize(rows.own), std::move(cells));
  }

  const TreeDefinition& tree_;
  const Schema& columns_;
  std::map<std::string, Statement>& merging_;
  const std::shared_ptr<arrow::Schema> schema_;
  BatchStore nodes_;
  TreeParents parents_;
  int64_t next_ = 0;
  std::vector<int64_t> path_;
  std::array<roaring::Roaring64Map, 2> cut_off_;  // Known orphans, and known to lead to a cycle.
};

}  // namespace

TreeWalker::TreeWalker(const DerivedSpec& spec, const Program& program)
    : spec_(spec), program_(program) {
  for (const auto& [name, how] : spec.derivation.tree.value().inherit) {
    if (how != kUnion) continue;
    const Field& field = program.columns.fields[program.columns.Find(name).value()];
    merging_.emplace(name, Select{.sql = {.text = "select list_sort(list_distinct(#1)) from given"},
                                  .tables = {{{"main", "given"}, {{field}}}}});
  }
}

NextBatch TreeWalker::Run(const NextBatch& nodes) {
  return std::bind_front(&Walk::Next,
                         std::make_shared<Walk>(spec_, program_.columns, nodes, merging_));
}

}  // namespace headwater
