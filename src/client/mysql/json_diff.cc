#include "client/mysql/json_diff.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "client/mysql/binary_json.h"
#include "client/mysql/wire.h"

namespace headwater::mysql {
namespace {

enum class Edit : uint8_t { kReplace, kInsert, kRemove };

constexpr size_t kMaxLegs = 200;

// One step of a path: a key, or else an index.
struct Leg {
  std::optional<std::string> key;
  size_t index = 0;
  bool from_last = false;
};

// Takes `.key`, `."any key"`, `[3]`, `[last]` or `[last-3]` off the path.
std::optional<Leg> TakeLeg(std::string_view& path) {
  Leg leg;
  size_t end = 0;
  leg.from_last = path.starts_with("[last");
  if (path.starts_with("[last]")) {
    end = path.find(']') + 1;
  } else if (path.starts_with('[')) {
    const size_t digits = path.starts_with("[last-") ? path.find('-') + 1 : 1;
    const auto [stop, error] = std::from_chars(path.begin() + digits, path.end(), leg.index);
    if (error != std::errc() || stop == path.end() || *stop != ']') return std::nullopt;
    end = stop + 1 - path.begin();
  } else if (path.starts_with(".\"")) {
    for (end = 2; end < path.size() && path[end] != '"';) end += path[end] == '\\' ? 2 : 1;
    const auto key = nlohmann::json::parse(path.substr(1, end++), nullptr, false);
    if (!key.is_string()) return std::nullopt;
    leg.key = key.get<std::string>();
  } else if (path.starts_with('.')) {
    end = std::min(path.find_first_of(".[", 1), path.size());
    leg.key = path.substr(1, end - 1);
  } else {
    return std::nullopt;
  }
  path.remove_prefix(end);
  return leg;
}

// Printing refuses a document whose entries share their bytes. Its parts alone would not show that.
JsonValue Checked(std::string_view document, CellBuffer& scratch) {
  const JsonValue root = JsonValue::Root(document);
  const int64_t size = scratch.size();
  root.Print(scratch);
  scratch.Truncate(size);
  return root;
}

// A value that is taken apart only along the paths that are edited.
class Node {
 public:
  explicit Node(JsonValue value, std::string key = {}) : value_(value), key_(std::move(key)) {}

  bool Apply(Edit edit, std::string_view path, const std::optional<JsonValue>& value) {
    if (path.empty()) {
      if (edit == Edit::kReplace) *this = Node(*value, std::move(key_));
      return edit == Edit::kReplace;
    }
    const std::optional<Leg> leg = TakeLeg(path);
    if (!leg || (leg->key && !value_.is_object())) return false;
    // What is no array counts as an array of itself.
    if (!leg->key && !value_.is_array()) return leg->index == 0 && Apply(edit, path, value);
    const auto place = Find(*leg);
    const bool exists = leg->key ? place != children_.end() && place->key_ == *leg->key
                                 : leg->index < children_.size();
    if (!path.empty() || edit == Edit::kReplace) return exists && place->Apply(edit, path, value);
    if (edit == Edit::kRemove) {
      if (exists) children_.erase(place);
      return exists;
    }
    if (exists && leg->key) return false;
    children_.emplace(place, *value, leg->key.value_or(""));
    return true;
  }

  void Print(CellBuffer& out) const {
    if (!is_open_) return value_.Print(out);
    out.Append(value_.is_object() ? '{' : '[');
    for (const Node& child : children_) {
      if (&child != children_.data()) out.AppendBytes(", ");
      if (value_.is_object()) {
        PrintJsonString(child.key_, out);
        out.AppendBytes(": ");
      }
      child.Print(out);
    }
    out.Append(value_.is_object() ? '}' : ']');
  }

 private:
  // Where the leg's child is, or would go. Keys are in the order of their lengths, then their
  // bytes.
  std::vector<Node>::iterator Find(const Leg& leg) {
    if (!std::exchange(is_open_, true)) {
      for (size_t at = 0; at < value_.count(); ++at)
        children_.emplace_back(value_.At(at),
                               value_.is_object() ? std::string(value_.KeyAt(at)) : "");
    }
    if (leg.from_last)
      return leg.index < children_.size() ? children_.end() - 1 - leg.index : children_.begin();
    if (!leg.key) return children_.begin() + std::min(leg.index, children_.size());
    const auto order = [](std::string_view key) { return std::pair(key.size(), key); };
    return std::ranges::lower_bound(children_, order(*leg.key), {},
                                    [&](const Node& child) { return order(child.key_); });
  }

  JsonValue value_;
  std::string key_;
  bool is_open_ = false;
  std::vector<Node> children_;
};

}  // namespace

bool PrintEditedJson(std::string_view document, std::string_view edits, CellBuffer& out) {
  Node root(Checked(document, out));
  for (WireReader reader(edits, "a partial update of JSON"); !reader.rest().empty();) {
    const Edit edit{reader.Byte()};
    if (edit > Edit::kRemove) reader.Fail();
    const std::string_view path = reader.PackedBytes();
    std::optional<JsonValue> value;
    if (edit != Edit::kRemove) value = Checked(reader.PackedBytes(), out);
    const size_t legs = std::ranges::count(path, '.') + std::ranges::count(path, '[');
    if (!path.starts_with('$') || legs > kMaxLegs || !root.Apply(edit, path.substr(1), value))
      return false;
  }
  root.Print(out);
  return true;
}

}  // namespace headwater::mysql
