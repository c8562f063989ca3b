#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "derive/definition.h"
#include "iceberg/table.h"
#include "store/object_store.h"
#include "table/writer_options.h"

namespace headwater {

struct InputSpec {
  TableName name;
  std::shared_ptr<iceberg::Catalog> catalog;
  bool unique_across_shards = false;
  bool is_external = false;
  int rank = 0;  // Zero, or for a derived table one more than that of any of its inputs.

  // The time up to which its newest snapshot is complete. An idle table's moves on with no commit.
  // Unset if it has no watermark.
  std::function<std::optional<Timestamp>()> read_watermark;
};

struct DerivedSpec {
  std::string name;
  Derivation derivation;
  std::vector<InputSpec> inputs;  // Those of a tree are in the order of its `from`.
  std::vector<std::string> key;
  std::vector<std::string> partition_by;
  Duration commit_interval{};
  std::shared_ptr<iceberg::Catalog> catalog;
  std::shared_ptr<iceberg::Catalog> rejects;
  WriterOptions writer;
  int64_t memory_bytes = 0;  // For all that one turn of it holds.
  int threads = 1;           // For computing all of it.

  // Of its indexes.
  std::filesystem::path cache_folder() const {
    return writer.cache_dir / "derived" / PathSegment(name);
  }

  // The most rows whose hashes are kept at once.
  int64_t max_hashed_rows() const { return memory_bytes / 128; }
};

}  // namespace headwater
