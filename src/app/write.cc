#include "api/write.h"

#include <spdlog/spdlog.h>

#include <format>

#include "app/commands.h"
#include "app/console.h"
#include "app/text_table.h"
#include "base/error.h"
#include "codec/csv_values.h"

namespace headwater::app {
namespace {

constexpr size_t kColumnsShown = 12;

api::WriteRequest ToRequest(const WriteArguments& arguments) {
  api::WriteRequest request{.files = arguments.files};
  if (request.files.empty()) request.files = {"-"};
  if (arguments.merge) request.patch = arguments.merge == "patch";
  if (arguments.format) {
    request.input.format = arguments.format == "csv"     ? InputFormat::kCsv
                           : arguments.format == "jsonl" ? InputFormat::kJsonLines
                                                         : InputFormat::kParquet;
  }
  if (arguments.delimiter) {
    request.input.delimiter = ParseCsvDelimiter(*arguments.delimiter);
    if (!request.input.delimiter) {
      throw Error(ErrorKind::kConfig,
                  "--delimiter must be one ASCII character, and no quote or line break",
                  "Such as ';' or '\\t'.");
    }
  }
  for (const std::string& column : arguments.columns) {
    const size_t equals = column.rfind('=');
    if (equals == std::string::npos || equals == 0) {
      throw Error(ErrorKind::kConfig, "--column takes NAME=TYPE", "Such as --column score=double.");
    }
    request.columns[column.substr(0, equals)] = Type::Parse(column.substr(equals + 1));
  }
  return request;
}

}  // namespace

int WriteCommand(const std::filesystem::path& config_file, const std::string& table,
                 const WriteArguments& arguments) {
  const api::Written written = api::Write(OpenConfig(config_file), table, ToRequest(arguments));
  std::string columns;
  for (size_t at = 0; at < std::min(written.new_columns.size(), kColumnsShown); ++at) {
    const Field& field = written.new_columns[at];
    columns += std::format("{} {} {}", at == 0 ? " New columns:" : ",", Printable(field.name),
                           field.type.ToString());
  }
  if (written.new_columns.size() > kColumnsShown)
    columns +=
        std::format(" and {} more", FormatCount(std::ssize(written.new_columns) - kColumnsShown));
  Print(std::format("{}: records taken: {}.{}{}\n", table, FormatCount(written.records), columns,
                    columns.empty() ? "" : "."));
  if (written.passed_over > 0) {
    spdlog::warn(
        "{}: keys left out because the table has no such row: {}. Only its source makes rows.",
        table, FormatCount(written.passed_over));
  }
  return kSuccess;
}

}  // namespace headwater::app
