#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "model/change_batch.h"
#include "model/schema.h"
#include "table/column_change.h"

// How the columns of one or many source tables make up those of a lake table.
namespace headwater {

struct MappedColumn {
  int64_t id = 0;  // See TableDescription. Negative for a column that we add.
  std::string name;
  Type type;
  std::string lake_name;
  bool dropped = false;  // At the source. Its old rows keep their values while the lake has it.

  bool operator==(const MappedColumn& other) const = default;
};

// The columns of one shard's batches, in their order.
struct ColumnMap {
  std::vector<MappedColumn> columns;
  std::vector<std::string> key;

  // Forgets the columns that `names` lacks.
  void RenameInLake(const std::map<std::string, std::string>& names);

  bool operator==(const ColumnMap& other) const = default;
};

// Another shard of the same table.
struct Peer {
  std::string_view shard;
  const ColumnMap* has = nullptr;
  const ColumnMap* wants = nullptr;  // If it is waiting for the others to change likewise.
};

struct ColumnFit {
  ColumnMap map;
  ColumnChange lake;
  std::map<std::string, std::string> renames;  // For the peers' maps.
  bool changes_lake = false;
  bool needs_copy = false;  // The shard's rows hold values of another column in one of its own.
  bool all_need_copies = false;  // A column was replaced, or the key.
};

struct FitRequest {
  std::string_view shard;
  ColumnMap wanted;                   // With no lake names.
  const ColumnMap* before = nullptr;  // Null for a new shard.
  bool same_ids = true;               // Otherwise the columns of `before` are known by name.
  std::span<const Peer> peers;
  bool keeps_columns = false;  // The lake drops none.
};

// Of a shard that must wait for the others.
Error ShardsDisagree(const std::string& on_what);

// A column comes with the first shard that has it, and is renamed or dropped with the last. Its
// type is the widest. Throws an input error if the shard differs from a peer in its key, or in a
// type that does not promote.
ColumnFit FitColumns(const Schema& lake, const FitRequest& request);

// Turns a shard's batches into those of the lake's columns.
class Projection {
 public:
  // `shard` fills `_shard` if the map has that as a column of ours.
  Projection(const ColumnMap& map, const Schema& lake, std::string shard);

  ChangeBatch Apply(ChangeBatch changes) const;

  // The lake's columns that the shard has.
  const std::vector<std::string>& filled() const { return filled_; }

 private:
  static constexpr int kNone = -1;
  static constexpr int kShard = -2;

  std::shared_ptr<arrow::Schema> schema_;
  std::vector<int> sources_;  // For each of the lake's columns.
  std::vector<std::string> filled_;
  std::string shard_;
};

}  // namespace headwater
