#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "codec/records.h"

namespace headwater {

enum class InputFormat { kCsv, kJsonLines, kParquet };

struct InputOptions {
  std::optional<InputFormat> format;  // By default, what the file's name ends in.
  std::optional<char> delimiter;
};

// A file of rows that can be read several times, plain or compressed as .gz or .zst.
class InputFile {
 public:
  // "-" is stdin. What can be read only once is first copied into `scratch_folder`.
  InputFile(const std::string& path, const InputOptions& options,
            const std::filesystem::path& scratch_folder);

  // Gives `take` each batch and how many records came before it. Errors name the file.
  void Read(int64_t max_bytes, const std::function<void(const Records&, int64_t)>& take) const;

 private:
  std::string name_;
  InputFormat format_;
  char delimiter_;
  std::string compression_;
  std::shared_ptr<arrow::io::RandomAccessFile> file_;
};

}  // namespace headwater
