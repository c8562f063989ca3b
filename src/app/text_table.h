#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace headwater::app {

// Text that is safe to show on one line of a terminal: control characters become escapes.
std::string Printable(std::string_view text);

// The columns that printable UTF-8 takes on a terminal, and its longest prefix that fits `width`.
int DisplayWidth(std::string_view text);
std::string_view CutToWidth(std::string_view text, int width);

// Indents each line after the first.
std::string Hang(std::string_view text, int indent);

// Rows in aligned columns under a heading.
class TextTable {
 public:
  struct Column {
    std::string heading;
    bool align_right = false;
  };

  explicit TextTable(std::vector<Column> columns);

  void AddRow(std::vector<std::string> cells);

  // The rows added since the last call; the first call has the heading too. Columns only widen.
  std::string Flush();

 private:
  void AppendLine(const std::vector<std::string>& cells, std::string& text) const;

  std::vector<Column> columns_;
  std::vector<int> widths_;
  std::vector<std::vector<std::string>> rows_;
  bool heading_due_ = true;
};

}  // namespace headwater::app
