#include "sync/rejects.h"

#include <arrow/api.h>
#include <spdlog/spdlog.h>

#include <format>
#include <utility>

#include "base/arrow_status.h"

namespace headwater {
namespace {

constexpr Duration kWarnEvery = std::chrono::seconds(10);

Schema Columns() {
  return {.fields = {{Rejects::kKey, {TypeKind::kString}, /*required=*/true},
                     {"reason", {TypeKind::kString}},
                     {"bytes", {TypeKind::kBinary}},
                     {"key", {TypeKind::kBinary}}},
          .key = {0}};
}

// A file's name need not be.
std::string AsUtf8(std::string_view text) {
  if (IsUtf8(text)) return std::string(text);
  std::string escaped;
  for (const unsigned char c : text)
    escaped += c < 0x80 ? std::string(1, static_cast<char>(c)) : std::format("\\x{:02x}", c);
  return escaped;
}

}  // namespace

Rejects::Rejects(std::string name, std::shared_ptr<iceberg::Catalog> catalog, WriterOptions options,
                 ThreadPool& pool, ThreadPool& upkeep_pool)
    : name_(std::move(name)),
      catalog_(std::move(catalog)),
      options_(std::move(options)),
      pool_(pool),
      upkeep_pool_(upkeep_pool) {
  options_.intent = Intent::kReplace;
  options_.files.sort_by.clear();
}

TableWriter& Rejects::Open() {
  if (!writer_) {
    iceberg::Definition definition = Define(Columns());
    definition.format_version = options_.format_version;
    std::optional<iceberg::Table> table = Load();
    writer_.emplace(table ? *std::move(table) : iceberg::Table::Create(catalog_, definition),
                    options_, pool_);
    upkeep_.emplace(*writer_, upkeep_pool_);
  }
  if (!writer_->in_progress()) writer_->Refresh();
  return *writer_;
}

std::optional<iceberg::Table> Rejects::Load() const {
  std::optional<iceberg::Table> table = iceberg::Table::Load(catalog_);
  if (!table || table->schema() == Define(Columns()).schema) return table;
  throw Error(ErrorKind::kInput,
              std::format("{}{} is another table, and not one of rejects", name_, kNameEnding),
              "Rename one of the two.");
}

std::vector<std::string> Rejects::ReadPlaces() const {
  std::vector<std::string> places;
  const std::optional<iceberg::Table> table = Load();
  if (!table) return places;
  const FileSet files(*table, table->current());
  RowSetReader reader(table->store(), files);
  const NextBatch next = reader.Scan(RowSet::AllOf(files), KeyFields(table->schema()));
  while (const auto rows = next()) {
    for (const auto place : arrow::StringArray(rows->column_data(0))) places.emplace_back(*place);
  }
  return places;
}

void Rejects::StageRemoval(const std::vector<std::string>& places) {
  if (places.empty()) return;
  arrow::StringBuilder keys;
  Ok(keys.AppendValues(places));
  const Schema key{KeyFields(Columns())};
  Open().Stage({arrow::RecordBatch::Make(ToArrow(key), std::ssize(places), {Ok(keys.Finish())}),
                std::vector(places.size(), Op::kDelete)});
}

void Rejects::Stage(std::span<const Reject> rejects) {
  if (rejects.empty()) return;
  arrow::StringBuilder places;
  arrow::StringBuilder reasons;
  arrow::BinaryBuilder bytes;
  arrow::BinaryBuilder keys;
  for (const Reject& reject : rejects) {
    Ok(places.Append(AsUtf8(reject.place)));
    Ok(reasons.Append(AsUtf8(reject.reason)));
    Ok(reject.bytes ? bytes.Append(*reject.bytes) : bytes.AppendNull());
    Ok(reject.key ? keys.Append(*reject.key) : keys.AppendNull());
    // A whole file matters more than a record.
    if (reject.bytes && Now() < warned_at_ + kWarnEvery) continue;
    warned_at_ = Now();
    spdlog::warn("{}: set aside in {}{}: {}: {}", name_, name_, kNameEnding, reject.place,
                 reject.reason);
  }
  Open().Stage(ChangeBatch::Upserts(arrow::RecordBatch::Make(
      ToArrow(Columns()), std::ssize(rejects),
      {Ok(places.Finish()), Ok(reasons.Finish()), Ok(bytes.Finish()), Ok(keys.Finish())})));
}

void Rejects::Commit() {
  if (writer_ && writer_->in_progress()) writer_->Commit();
}

Timestamp Rejects::Step() { return upkeep_ ? upkeep_->Step() : Timestamp::max(); }

void Rejects::Settle(const std::stop_token& stop) {
  if (upkeep_) upkeep_->Settle(stop);
}

}  // namespace headwater
