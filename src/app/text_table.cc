#include "app/text_table.h"

#include <algorithm>
#include <clocale>
#include <cwchar>
#include <format>
#include <utility>

namespace headwater::app {
namespace {

// A longer cell is shown whole, but does not make every other row as wide.
constexpr int kMaxPaddedWidth = 120;

struct Character {
  size_t bytes = 1;
  int width = 1;
};

// Measures as UTF-8 whatever the user's locale, which stays untouched for the rest of the program.
Character FirstCharacter(std::string_view text) {
  if (static_cast<unsigned char>(text.front()) < 0x80) return {};
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = uselocale(utf8);
  wchar_t wide = 0;
  std::mbstate_t state{};
  const size_t bytes = std::mbrtowc(&wide, text.data(), text.size(), &state);
  const int width = wcwidth(wide);
  uselocale(before);
  if (bytes > text.size()) return {};
  return {bytes, width < 0 ? 1 : width};
}

}  // namespace

std::string Printable(std::string_view text) {
  std::string shown;
  shown.reserve(text.size());
  for (size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    if (byte == '\n') {
      shown += "\\n";
    } else if (byte == '\r') {
      shown += "\\r";
    } else if (byte == '\t') {
      shown += "\\t";
    } else if (byte < ' ' || byte == 0x7F) {
      shown += std::format("\\x{:02x}", byte);
    } else if (byte == 0xC2 && at + 1 < text.size() && (text[at + 1] & 0xE0) == 0x80) {
      shown += std::format("\\u{:04x}", static_cast<unsigned char>(text[++at]));
    } else {
      shown += text[at];
    }
  }
  return shown;
}

int DisplayWidth(std::string_view text) {
  int width = 0;
  while (!text.empty()) {
    const Character character = FirstCharacter(text);
    width += character.width;
    text.remove_prefix(character.bytes);
  }
  return width;
}

std::string_view CutToWidth(std::string_view text, int width) {
  size_t end = 0;
  while (end < text.size()) {
    const Character character = FirstCharacter(text.substr(end));
    width -= character.width;
    if (width < 0) break;
    end += character.bytes;
  }
  return text.substr(0, end);
}

std::string Hang(std::string_view text, int indent) {
  std::string hung;
  for (const char c : text) {
    hung += c;
    if (c == '\n') hung.append(indent, ' ');
  }
  return hung;
}

TextTable::TextTable(std::vector<Column> columns) : columns_(std::move(columns)) {
  for (Column& column : columns_) {
    column.heading = Printable(column.heading);
    widths_.push_back(DisplayWidth(column.heading));
  }
}

void TextTable::AddRow(std::vector<std::string> cells) {
  for (size_t at = 0; at < cells.size(); ++at) {
    cells[at] = Printable(cells[at]);
    widths_[at] = std::max(widths_[at], std::min(DisplayWidth(cells[at]), kMaxPaddedWidth));
  }
  rows_.push_back(std::move(cells));
}

std::string TextTable::Flush() {
  std::string text;
  if (std::exchange(heading_due_, false)) {
    std::vector<std::string> headings;
    std::vector<std::string> rules;
    for (size_t at = 0; at < columns_.size(); ++at) {
      headings.push_back(columns_[at].heading);
      rules.emplace_back(widths_[at], '-');
    }
    AppendLine(headings, text);
    AppendLine(rules, text);
  }
  for (const auto& cells : std::exchange(rows_, {})) AppendLine(cells, text);
  return text;
}

void TextTable::AppendLine(const std::vector<std::string>& cells, std::string& text) const {
  int owed = 0;  // Spaces are written only when something follows them.
  for (size_t at = 0; at < cells.size(); ++at) {
    const int padding = std::max(0, widths_[at] - DisplayWidth(cells[at]));
    if (columns_[at].align_right) owed += padding;
    if (!cells[at].empty()) text.append(std::exchange(owed, 0), ' ').append(cells[at]);
    owed += 2 + (columns_[at].align_right ? 0 : padding);
  }
  text += '\n';
}

}  // namespace headwater::app
