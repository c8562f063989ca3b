#include "codec/growing_column.h"

#include <arrow/api.h>
#include <arrow/util/bitmap_builders.h>
#include <arrow/util/bitmap_generate.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/arrow_status.h"
#include "model/conversion.h"

namespace headwater {
namespace {

void Fill(CellBuffer& buffer, int byte, int64_t count) {
  std::memset(buffer.Reserve(count), byte, count);
  buffer.Advance(count);
}

}  // namespace

void GrowingColumn::SetType(const Type& type) {
  type_ = Type{type.kind, type.precision, type.scale};
  width_ = type.is_nested()                  ? 0
           : type.kind == TypeKind::kBoolean ? 1
                                             : std::max(ToArrow(type)->byte_width(), 0);
  Fill(values_, 0, size() * width_);
  if (has_ends()) Fill(ends_, 0, (size() + 1) * 4);
}

void GrowingColumn::ForgetType() {
  type_.reset();
  width_ = 0;
  values_.Truncate(0);
  ends_.Truncate(0);
}

bool GrowingColumn::Widen(const Type& type) {
  const auto cells = arrow::ArrayData::Make(
      ToArrow(*type_), size(), {Validity(), std::make_shared<arrow::Buffer>(values_.view())});
  const auto wider = ConvertExactly(arrow::MakeArray(cells), *type_, type);
  if (!wider) return false;
  ForgetType();
  SetType(type);
  values_.Truncate(0);
  if (size() > 0)
    values_.AppendBytes(std::string_view(*wider->data()->buffers[1]).substr(0, size() * width_));
  return true;
}

GrowingColumn& GrowingColumn::AddChild(std::string_view name) {
  GrowingColumn& child =
      *children_.emplace_back(std::make_unique<GrowingColumn>(std::string(name)));
  named_.emplace(child.name_, &child);
  return child;
}

void GrowingColumn::RemoveLastChild() {
  named_.erase(children_.back()->name_);
  children_.pop_back();
  for (const auto& child : children_) child->next_ = nullptr;
  first_ = nullptr;
  guess_ = &first_;
}

GrowingColumn* GrowingColumn::LookUp(std::string_view name) {
  const auto found = named_.find(name);
  if (found == named_.end()) return nullptr;
  *std::exchange(guess_, &found->second->next_) = found->second;
  return found->second;
}

void GrowingColumn::AppendEmpty(State state, int64_t count) {
  Fill(states_, std::to_underlying(state), count);
  if (width_ > 0) Fill(values_, 0, count * width_);
  if (!has_ends()) return;
  const int32_t end = ends_.As<int32_t>().back();
  for (; count > 0; --count) ends_.Append(end);
}

void GrowingColumn::Expect(double times) {
  for (CellBuffer* buffer : {&states_, &values_, &ends_})
    buffer->Reserve(static_cast<int64_t>(static_cast<double>(buffer->size()) * times));
  for (const auto& child : children_) child->Expect(times);
}

// A list may have elements of a row that it has not yet ended.
void GrowingColumn::Truncate(int64_t rows) {
  const int64_t kept = std::min(rows, size());
  states_.Truncate(kept);
  if (has_ends()) {
    ends_.Truncate((kept + 1) * 4);
    rows = ends_.As<int32_t>().back();
  }
  if (children_.empty())
    values_.Truncate(std::min(values_.size(), has_ends() ? rows : kept * width_));
  for (const auto& child : children_) child->Truncate(rows);
}

std::optional<Type> GrowingColumn::FullType() const {
  if (!type_ || !type_->is_nested()) return type_;
  std::vector<const GrowingColumn*> ranked;
  ranked.reserve(children_.size());
  for (const auto& child : children_) ranked.push_back(child.get());
  std::ranges::stable_sort(ranked, {},
                           [](const GrowingColumn* child) { return child->traits.rank; });
  Type type{type_->kind};
  for (const GrowingColumn* child : ranked) {
    if (std::optional<Type> inner = child->FullType())
      type.children.push_back({child->name_, *std::move(inner)});
  }
  return type.children.empty() ? std::nullopt : std::optional(type);
}

std::shared_ptr<arrow::Buffer> GrowingColumn::Validity() const {
  const std::span<const State> states = states_.As<State>();
  if (states_.view().find_first_not_of(static_cast<char>(State::kValue)) == std::string_view::npos)
    return nullptr;
  auto bits = Ok(arrow::AllocateEmptyBitmap(size()));
  arrow::internal::GenerateBitsUnrolled(
      bits->mutable_data(), 0, size(),
      [at = states.begin()]() mutable { return *at++ == State::kValue; });
  return bits;
}

std::shared_ptr<arrow::ArrayData> GrowingColumn::Finish(const Type& type, int64_t rows) {
  PadTo(rows);
  const auto cells = arrow::ArrayData::Make(ToArrow(type), rows, {Validity()});
  if (has_ends()) {
    rows = ends_.As<int32_t>().back();
    cells->buffers.push_back(ends_.Finish());
  }
  if (type.kind == TypeKind::kBoolean) {
    cells->buffers.push_back(Ok(arrow::internal::BytesToBits(values_.As<uint8_t>())));
  } else if (!type.is_nested()) {
    cells->buffers.push_back(values_.Finish());
  }
  for (const Field& field : type.children)
    cells->child_data.push_back(FindChild(field.name)->Finish(field.type, rows));
  return cells;
}

}  // namespace headwater
