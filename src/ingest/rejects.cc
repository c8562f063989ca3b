#include "ingest/rejects.h"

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

void Rejects::Stage(std::span<const Reject> rejects) {
  if (rejects.empty()) return;
  if (!writer_) {
    iceberg::Definition definition = Define(Columns());
    definition.format_version = spec_.writer.format_version;
    std::optional<iceberg::Table> table = iceberg::Table::Load(spec_.rejects);
    if (table && table->schema() != definition.schema) {
      throw Error(
          ErrorKind::kInput,
          std::format("{}{} is another table, and not one of rejects", spec_.name, kNameEnding),
          "Rename one of the two.");
    }
    WriterOptions options = spec_.writer;
    options.intent = Intent::kReplace;
    options.files.sort_by.clear();
    writer_.emplace(table ? *std::move(table) : iceberg::Table::Create(spec_.rejects, definition),
                    std::move(options), context_.pool);
    upkeep_.emplace(*writer_, context_.upkeep_pool);
  }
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
    spdlog::warn("{}: set aside in {}{}: {}: {}", spec_.name, spec_.name, kNameEnding, reject.place,
                 reject.reason);
  }
  if (!writer_->in_progress()) writer_->Refresh();
  writer_->Stage(ChangeBatch::Upserts(arrow::RecordBatch::Make(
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
