#include "pipeline/setting.h"

#include <arrow/util/utf8.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdlib>
#include <format>
#include <fstream>
#include <map>
#include <ranges>
#include <sstream>
#include <utility>

#include "base/error.h"
#include "pipeline/suggestion.h"

namespace headwater {
namespace {

constexpr std::string_view kNoBreakSpace = "\u00A0";

int LineOf(const YAML::Mark& mark) { return std::max(mark.line, 0) + 1; }

std::string ReadFile(const std::filesystem::path& file) {
  std::error_code ignored;
  const bool is_folder = std::filesystem::is_directory(file, ignored);
  const std::ifstream stream(file, std::ios::binary);
  if (is_folder || !stream) {
    const int code = is_folder ? EISDIR : errno;
    throw Error(
        ErrorKind::kConfig, Error::FromErrno("cannot read " + file.string(), code).what(),
        code == ENOENT
            ? "Write one with `headwater init postgres://...`, or name another with -c FILE."
            : "Name a config file that this user can read with -c FILE.");
  }
  std::ostringstream bytes;
  bytes << stream.rdbuf();
  return std::move(bytes).str();
}

// YAML::Load ignores all but the first document, and YAML::LoadAll never ends at a stray comma.
std::optional<int> LineOfSecondDocument(const std::string& bytes) {
  struct Listener final : YAML::EventHandler {
    using Mark = const YAML::Mark&;
    using Text = const std::string&;
    void OnDocumentStart(Mark mark) override { line = LineOf(mark); }
    void OnDocumentEnd() override {}
    void OnNull(Mark, YAML::anchor_t) override {}
    void OnAlias(Mark, YAML::anchor_t) override {}
    void OnScalar(Mark, Text, YAML::anchor_t, Text) override {}
    void OnSequenceStart(Mark, Text, YAML::anchor_t, YAML::EmitterStyle::value) override {}
    void OnSequenceEnd() override {}
    void OnMapStart(Mark, Text, YAML::anchor_t, YAML::EmitterStyle::value) override {}
    void OnMapEnd() override {}

    int line = 0;
  } listener;
  std::istringstream stream(bytes);
  YAML::Parser parser(stream);
  parser.HandleNextDocument(listener);
  if (!parser.HandleNextDocument(listener)) return std::nullopt;
  return listener.line;
}

// What most likely made a line unreadable.
std::string SyntaxRemedy(std::string_view bytes, int line) {
  for (const auto range :
       std::views::split(bytes, '\n') | std::views::drop(line - 1) | std::views::take(1)) {
    const std::string_view text(range);
    if (text.contains('\t')) return "The line has a tab. Indent with spaces.";
    if (text.starts_with("```")) return "Remove the lines of ``` that came with the text.";
  }
  if (bytes.contains('\r') && !bytes.contains('\n')) {
    return "Its lines end in a lone carriage return. Save it with LF or CRLF line endings.";
  }
  if (bytes.contains(kNoBreakSpace)) return "The file has a no-break space. Use plain spaces.";
  return "Check the indentation, and that a space follows each key's colon. Put a value that holds "
         "any of : # { } [ ] , * in quotes, such as \"${URL}\".";
}

// URLs and connection strings, and the pieces that a comma cuts them into, have other characters.
bool IsHarmless(std::string_view text) {
  return text.size() <= 128 && text.find_first_of(":@=\n") == std::string_view::npos;
}

bool IsVariableName(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_';
  });
}

// `reference` is what stands between "${" and "}".
std::string Lookup(std::string_view reference, const Setting& setting) {
  const size_t separator = reference.find(":-");
  const std::string name(reference.substr(0, separator));
  if (!IsVariableName(name) || reference.contains("${")) {
    setting.Refuse("${...} does not hold the name of a variable",
                   "Write ${NAME} or ${NAME:-default}. For a literal ${, write $${.");
  }
  const char* const value = std::getenv(name.c_str());
  if (separator != std::string_view::npos && (value == nullptr || *value == '\0')) {
    return std::string(reference.substr(separator + 2));
  }
  if (value == nullptr) {
    setting.Refuse(std::format("the environment variable {} is not set", name),
                   std::format("Export it, or give a default: ${{{}:-default}}.", name));
  }
  return value;
}

std::string Expand(std::string_view rest, const Setting& setting) {
  std::string text;
  while (!rest.empty()) {
    size_t taken = 1;
    if (rest.starts_with("$${")) {
      text += "${";
      taken = 3;
    } else if (rest.starts_with("${")) {
      const size_t close = rest.find('}');
      if (close == std::string_view::npos) {
        setting.Refuse("${ is never closed", "Add the }. For a literal ${, write $${.");
      }
      text += Lookup(rest.substr(2, close - 2), setting);
      taken = close + 1;
    } else {
      text += rest.front();
    }
    rest.remove_prefix(taken);
  }
  return text;
}

}  // namespace

Setting::Setting(const YAML::Node& node, std::string file, int line, std::string path)
    : node_(std::make_shared<YAML::Node>(node)),
      file_(std::move(file)),
      line_(line),
      path_(std::move(path)) {}

Setting Setting::Load(const std::filesystem::path& file) {
  const std::string bytes = ReadFile(file);
  const auto at = [&](int line) { return Setting(YAML::Node(), file, line, {}); };
  try {
    const YAML::Node root = YAML::Load(bytes);
    if (const auto line = LineOfSecondDocument(bytes)) {
      at(*line).Refuse("a second YAML document begins here",
                       "Remove the --- or the stray comma, or indent the line like those above.");
    }
    if (root.IsNull()) {
      at(1).Refuse("the file is empty", "Remove it, and write one with `headwater init URL`.");
    }
    return {root, file, LineOf(root.Mark()), {}};
  } catch (const YAML::Exception& error) {
    // What follows a colon in the library's message comes from the file.
    const int line = LineOf(error.mark);
    at(line).Refuse("this is not valid YAML: " + error.msg.substr(0, error.msg.find(':')),
                    SyntaxRemedy(bytes, line));
  }
}

std::string Setting::Text() const {
  if (is_null()) Refuse("the value is missing", "Give one. The word null needs quotes.");
  if (!node_->IsScalar()) {
    Refuse(std::format("expected a single value, not a {}", node_->IsMap() ? "map" : "list"),
           "If it is one value, put it in quotes.");
  }
  const std::string& written = node_->Scalar();
  arrow::util::InitializeUTF8();
  if (written.contains('\0') || !arrow::util::ValidateUTF8(written)) {
    Refuse("the text is not UTF-8", "Save the file as UTF-8.");
  }
  for (const std::string_view quote : {"“", "”", "„", "‘", "’"}) {
    if (written.starts_with(quote)) {
      Refuse("the text is in curly quotes", "Use straight quotes: \" or '.");
    }
  }
  if (written.starts_with(kNoBreakSpace) || written.ends_with(kNoBreakSpace)) {
    Refuse("the text begins or ends with a no-break space", "Use plain spaces.");
  }
  // YAML takes a leading "!" for a tag and drops the word, which could turn a filter around.
  if (node_->Tag().size() > 1 && node_->Tag().starts_with('!')) {
    Refuse("the value begins with !", "Put it in quotes.");
  }
  std::string text = Expand(written, *this);
  if (text.empty()) Refuse("the value is empty", "Give one, or remove the key.");
  return text;
}

std::vector<Setting> Setting::Items() const {
  if (!node_->IsSequence()) Refuse("expected a list", "Write it in brackets: [a] or [a, b].");
  std::vector<Setting> items;
  for (const YAML::Node& item : *node_) {
    items.push_back({item, file_, item.IsNull() ? line_ : LineOf(item.Mark()), path_});
  }
  return items;
}

std::vector<Setting::Entry> Setting::Entries() const {
  if (!node_->IsMap()) {
    Refuse("expected a map of keys and values",
           "Write `key: value` on indented lines, with a space after each colon.");
  }
  std::vector<Entry> entries;
  std::map<std::string, int> lines;
  for (const auto& pair : *node_) {
    const int line = LineOf(pair.first.Mark());
    Setting key(pair.first, file_, line, path_);
    if (const auto [first, is_new] = lines.emplace(key.Text(), line); !is_new) {
      key.Refuse(
          std::format("duplicate key {}, first given on line {}", key.Shown("here"), first->second),
          "Remove one of the two.");
    }
    const std::string name = IsHarmless(pair.first.Scalar()) ? pair.first.Scalar() : "...";
    Setting value(pair.second, file_, line, path_.empty() ? name : path_ + "." + name);
    entries.push_back({std::move(key), std::move(value)});
  }
  return entries;
}

void Setting::AllowKeys(const std::vector<std::string>& known) const {
  for (const auto& [key, value] : Entries()) {
    const std::string name = key.Text();
    if (std::ranges::contains(known, name)) continue;
    // A key with no value may be the tail of a password that holds a comma.
    if (value.is_null()) {
      key.Refuse("unknown key with no value",
                 "Put a space after each key's colon, and quotes around a value that holds a "
                 "comma. " +
                     SuggestNearest(name.substr(0, name.find(':')), known));
    }
    key.Refuse("unknown key " + key.Shown("here"), SuggestNearest(name, known));
  }
}

std::optional<Setting> Setting::Find(std::string_view key) const {
  for (Entry& entry : Entries()) {
    if (entry.key.Text() == key) return std::move(entry.value);
  }
  return std::nullopt;
}

Setting Setting::Require(std::string_view key, std::string_view example) const {
  std::optional<Setting> value = Find(key);
  if (!value) {
    Refuse(std::format("\"{}\" is missing", key),
           std::format("Add it, such as `{}: {}`.", key, example));
  }
  return *std::move(value);
}

bool Setting::is_null() const { return node_->IsNull(); }

bool Setting::is_map() const { return node_->IsMap(); }
bool Setting::is_list() const { return node_->IsSequence(); }

std::string Setting::Shown(std::string_view otherwise) const {
  const std::string& written = node_->Scalar();
  return IsHarmless(written) ? std::format("\"{}\"", written) : std::string(otherwise);
}

std::string Setting::Place() const {
  return std::format("{}:{}{}{}", file_, line_, path_.empty() ? "" : ": ", path_);
}

void Setting::Refuse(std::string_view problem, const std::string& remedy) const {
  throw Error(ErrorKind::kConfig, std::format("{}: {}", Place(), problem), remedy);
}

}  // namespace headwater
