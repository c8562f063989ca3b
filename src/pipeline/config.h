#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "derive/definition.h"
#include "iceberg/parquet_writer.h"
#include "iceberg/rest_catalog.h"
#include "ingest/ingest_spec.h"
#include "model/schema.h"
#include "model/source.h"
#include "model/table_pattern.h"
#include "source/database.h"
#include "source/files/files.h"
#include "source/kafka/kafka.h"
#include "source/kafka/registry.h"
#include "store/s3_store.h"
#include "table/definition.h"
#include "table/retention.h"

namespace headwater {

struct HostConfig {
  std::string name;
  HostOptions database;
};

struct SourceConfig {
  bool has_messages() const { return kafka || files; }

  std::string name;

  // One of the first two is set if it is not a database. It then has no hosts.
  std::optional<kafka::SourceOptions> kafka;
  std::optional<files::SourceOptions> files;
  std::optional<kafka::RegistryOptions> registry;

  std::vector<HostConfig> hosts;  // Without `shards`, one that is named "default".
  bool has_shards = false;
  bool is_mysql = false;
  std::string default_schema;  // Of a table whose name has none. May be empty.
  int copy_workers = 2;
  int64_t copy_chunk_size = 16 * kMiB;
  std::optional<int64_t> copy_rate;  // In bytes a second.
  int64_t max_retained_log = 10 * kGiB;

  // Throws a config error that offers the nearest name.
  const HostConfig& FindHost(const std::string& shard) const;
};

enum class Mask { kHmac, kRedact };

// What of a source table may leave its database.
struct Selection {
  std::optional<std::vector<std::string>> include;
  std::vector<std::string> exclude;
  std::map<std::string, Mask> mask;
  std::string mask_key;  // A secret. Set if any mask is kHmac.
  std::string where;     // DuckDB SQL over the source's columns, before they are masked.
  std::map<std::string, Type> columns;
};

// What a table takes from Kafka or from files.
struct MessagesConfig {
  Subscription subscription;
  std::optional<TablePattern> table;                // Among Debezium's.
  bool stops = false;                               // At a bad record.
  std::map<std::string, int64_t> ticks_per_second;  // These are as in ColumnRules.
  std::optional<bool> base64_decimals;
  int max_columns = ColumnRules().max_columns;
  std::string event_time;
  Timing timing;
  std::optional<Dedupe> dedupe;
  std::optional<Duration> retain;
  std::string export_path;  // Of `bootstrap`, as a pattern.
};

struct TableConfig {
  // The table that holds its bad records.
  bool has_rejects() const { return messages || derivation; }
  TableConfig RejectsTable() const;

  TableName name;                          // In the lake.
  std::string source;                      // Empty for one that is derived, or that `write` fills.
  std::optional<MessagesConfig> messages;  // Set if that is not a database.
  std::optional<Derivation> derivation;    // Set if it is computed from other tables.
  std::optional<std::string>
      external;  // Set if another engine writes it: to its location, if given.
  bool holds_rejects = false;
  TablePattern source_table;
  bool sharded = false;
  bool unique_across_shards = false;
  bool of_family = false;
  bool stops_on_schema_change = false;
  std::map<std::string, std::string> start_at;  // By host.
  std::vector<std::string> key;
  std::vector<std::string> partition_by;
  std::vector<std::string> sort_by;
  Selection selection;
  TableRules rules;
  bool patches = false;
  bool keeps_changes = false;
  Duration commit_interval{};  // The table's own, or else the config's.
  Retention retention;         // Likewise.
  int format_version = 2;      // Likewise.
  iceberg::Compression compression = iceberg::Compression::kZstd;
  int64_t target_file_size = 128 * kMiB;
};

// An entry whose name has a star: one lake table for each name among the source's tables.
struct FamilyConfig {
  TablePattern name;
  TableConfig table;

  TableConfig Member(const std::string& source_name) const;
};

struct Config {
  std::string warehouse;  // A store location.
  std::optional<iceberg::RestOptions> catalog;
  S3Options s3;
  int64_t s3_cache_size = 4 * kGiB;
  std::filesystem::path cache_dir;
  Duration commit_interval = std::chrono::seconds(1);
  int64_t memory_limit = kGiB;
  Retention retention;
  int format_version = 2;
  Functions functions;  // With the lookups.
  std::vector<SourceConfig> sources;
  std::vector<TableConfig> tables;
  std::vector<FamilyConfig> families;

  // These throw a config error that offers the nearest name.
  const SourceConfig& FindSource(const std::string& name) const;
  const TableConfig& FindTable(const std::string& name) const;

  // Where the table lives, unless a catalog places it: <warehouse>/<schema>/<name>.
  std::string Location(const TableConfig& table) const;
};

// Throws a config error that names the file and the line.
Config LoadConfig(const std::filesystem::path& file);

}  // namespace headwater
