#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "codec/message_decoder.h"
#include "table/upkeep.h"

namespace headwater {

// Writes the table that holds another's bad records. It is made for the first of them. Its key is
// their place, so a record that is read again takes the place of its own row.
class Rejects {
 public:
  static constexpr std::string_view kNameEnding = "_rejects";
  static constexpr const char* kKey = "place";

  // `name` and `options` are those of the other table. The pools must outlive it.
  Rejects(std::string name, std::shared_ptr<iceberg::Catalog> catalog, WriterOptions options,
          ThreadPool& pool, ThreadPool& upkeep_pool);

  void Stage(std::span<const Reject> rejects);
  void StageRemoval(const std::vector<std::string>& places);

  // Those that are committed.
  std::vector<std::string> ReadPlaces() const;

  // Does nothing if nothing is staged.
  void Commit();

  // As in Upkeep.
  Timestamp Step();
  void Settle(const std::stop_token& stop);

 private:
  std::optional<iceberg::Table> Load() const;
  TableWriter& Open();

  std::string name_;
  std::shared_ptr<iceberg::Catalog> catalog_;
  WriterOptions options_;
  ThreadPool& pool_;
  ThreadPool& upkeep_pool_;
  std::optional<TableWriter> writer_;
  std::optional<Upkeep> upkeep_;
  Timestamp warned_at_;
};

}  // namespace headwater
