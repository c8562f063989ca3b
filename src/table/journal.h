#pragma once

#include <arrow/io/interfaces.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "model/change_batch.h"

namespace headwater {

// Batches kept on local disk, to be gone through again. Only the last is in memory, so a journal of
// one batch costs nothing.
class Journal {
 public:
  explicit Journal(std::filesystem::path folder) : folder_(std::move(folder)) {}

  void Add(const ChangeBatch& changes);

  // Moves the last batch to disk too.
  void Spill();

  void ForEach(const std::function<void(const ChangeBatch&)>& visit) const;
  void Clear();

 private:
  // On disk a batch has more columns: its operations, its source keys, and a mask for each column
  // that has absent cells.
  struct Spilled {
    std::shared_ptr<arrow::Schema> schema;
    std::vector<int> masked_columns;
    arrow::io::ReadRange range;
  };

  ChangeBatch Read(const Spilled& spilled) const;

  std::filesystem::path folder_;
  std::shared_ptr<arrow::io::OutputStream> output_;
  std::shared_ptr<arrow::io::RandomAccessFile> input_;
  std::vector<Spilled> spilled_;
  std::optional<ChangeBatch> last_;
};

}  // namespace headwater
