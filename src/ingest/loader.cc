#include "ingest/loader.h"

#include <algorithm>
#include <format>
#include <ranges>
#include <utility>

#include "base/faults.h"
#include "base/random.h"
#include "ingest/change_order.h"
#include "ingest/event_filter.h"
#include "ingest/ordered_changes.h"
#include "model/file_cursor.h"
#include "table/expiry.h"
#include "table/own_state.h"

namespace headwater {
namespace {

constexpr size_t kMaxStandIns = 1000;

// The files that a table has taken are remembered for good.
Tombstones TakenFiles(const iceberg::Table& table) {
  return {table, std::chrono::years(1000), kTakenFilesKey};
}

bool HasRecords(const Parcel& parcel) {
  return std::ranges::any_of(parcel.portions, [](const Portion& portion) {
    return !portion.messages.empty() || portion.fault;
  });
}

// Deletes have the key alone, and a truncate not even that.
bool CanMakeTable(const Decoded& decoded, const IngestTable& spec) {
  const std::vector<Op>& ops = decoded.changes.ops;
  if (std::ranges::contains(ops, Op::kUpsert)) return true;
  const std::string& order_by = spec.decode.order_by;
  return std::ranges::contains(ops, Op::kDelete) && spec.partition_by.empty() &&
         (order_by.empty() || decoded.schema.Find(order_by));
}

}  // namespace

Loader::Loader(const IngestTable& spec, const SyncContext& context, const TableRecord* record)
    : spec_(spec),
      context_(context),
      rules_(spec.decode),
      table_(spec, context),
      rejects_(spec.name, spec.rejects, spec.writer, context.pool, context.upkeep_pool),
      state_(IngestState::Read(table_.table(), record)),
      time_(spec.timing, context.once, state_) {
  state_.awaits_export = spec.open_export && (state_.awaits_export || !state_.has_begun);
}

LoadResult Loader::Describe() const {
  const iceberg::Table* const table = table_.table();
  return {.columns = table_.columns(),
          .table_uuid = table != nullptr ? table->uuid() : "",
          .durable = HasUncommitted() ? std::nullopt : std::optional(state_),
          .upkeep_at = table != nullptr ? upkeep_at_ : Timestamp::max(),
          .holds_rows = !unstaged_.empty(),
          .failure = failure_,
          .paused = table != nullptr && IsPaused(*table)};
}

Subscription Loader::Resume() const {
  Subscription subscription = spec_.subscription;
  subscription.has_begun = state_.has_begun;
  subscription.cursors = state_.cursors;
  if (table_.table() == nullptr) return subscription;
  for (const Tombstones::Entry& file : TakenFiles(*table_.table()).ReadAll())
    subscription.taken.push_back({{file.key.high, file.key.low}, file.order});
  return subscription;
}

LoadResult Loader::Run(std::vector<std::shared_ptr<Load>> loads, bool commit) {
  try {
    const bool writes = Now() >= upkeep_at_ || std::ranges::any_of(loads, [](const auto& load) {
                          return HasRecords(load->parcel);
                        });
    if (writes && table_.table() != nullptr && !HasUncommitted()) {
      table_.writer().Refresh();
      table_.writer().TidyCache();
      if (IsPaused(*table_.table())) return {.paused = true};
    }
    for (std::shared_ptr<Load>& load : loads) {
      if (!failure_) Take(*std::exchange(load, nullptr));
    }
    if (commit || failure_ || loads.empty()) Flush();
    if (commit || failure_) Commit();
    if (table_.table() != nullptr && (writes || commit) && !HasUncommitted()) {
      Expire();
      upkeep_at_ = std::min(table_.upkeep().Step(), rejects_.Step());
    }
    LoadResult result = Describe();
    if (!commit && !failure_) result.durable.reset();
    return result;
  } catch (const Error& error) {
    const iceberg::Table* const table = table_.table();
    if (error.kind() == ErrorKind::kConflict && table != nullptr && IsPaused(*table))
      return {.paused = true};
    // Another process may have erased a file of the version that we were still reading.
    if (error.kind() != ErrorKind::kInput || table == nullptr || table->IsNewest()) throw;
    throw Error(ErrorKind::kConflict, error.what(), "Another process has changed the table.");
  }
}

void Loader::Settle(const std::stop_token& stop) {
  if (table_.table() != nullptr) table_.upkeep().Settle(stop);
  rejects_.Settle(stop);
}

// Makes the table fit what it returns.
Decoded Loader::DecodeToFit(Load& load, MessageIndex at) {
  while (true) {
    std::optional<Decoded> ahead = std::exchange(load.decoded, std::nullopt);
    Decoded decoded = ahead && load.decoded_for == table_.columns()
                          ? *std::move(ahead)
                          : Decode(load.parcel.portions, at, *table_.columns(), rules_);
    if (table_.table() != nullptr ? table_.Holds(decoded.schema) : !CanMakeTable(decoded, spec_))
      return decoded;
    Flush();
    if (table_.in_progress()) Commit();
    const std::optional<std::string> stuck = table_.Grow(decoded.schema);
    if (!stuck) return decoded;
    if (!rules_.columns.fixed.insert(*stuck).second) {
      throw Error(ErrorKind::kInput,
                  std::format("\"{}\" cannot be given the type that `columns` has for it", *stuck),
                  "Its stored values do not fit that, or it is in the key, the order or the "
                  "partitions. Change the type back.");
    }
  }
}

void Loader::Take(Load& load) {
  const Parcel& parcel = load.parcel;
  if (parcel.is_sample) {
    DecodeRules lenient = rules_;
    lenient.stops = false;
    const Decoded sample = Decode(parcel.portions, {}, {}, lenient);
    if (sample.is_declared && table_.table() == nullptr) table_.Expect(sample.schema);
    return;
  }
  const MessageIndex end{parcel.portions.size()};
  MessageIndex at;
  for (const bool has_records = HasRecords(parcel);
       has_records && at.portion < end.portion && !failure_;) {
    Decoded decoded = DecodeToFit(load, at);
    rejects_.Stage(decoded.rejects);
    state_.counts["rejected"] += std::ssize(decoded.rejects);
    time_.Note(decoded, Now());
    if (rules_.event_time.empty() && state_.watermark != Timestamp()) {
      state_.counts["late"] += std::ranges::count_if(decoded.notes, [this](const ChangeNote& note) {
        return note.time && note.time < state_.watermark;
      });
    }
    ChangeBatch changes = rules_.format.is_debezium() && !rules_.key.empty()
                              ? PutInOrder(decoded, rules_, state_)
                              : std::move(decoded.changes);
    if (changes.size() > 0 && table_.table() != nullptr)
      unstaged_bytes_ +=
          unstaged_.emplace_back(table_.Conform(std::move(changes), decoded.schema)).bytes();
    lease_ = context_.memory.queued.Take(unstaged_bytes_);
    if (unstaged_bytes_ >= context_.memory.job_bytes * 5 / 4) Flush();
    Pass(parcel, std::exchange(at, decoded.end), decoded.end);
    failure_ = decoded.failure;
  }
  if (failure_) return;
  Pass(parcel, at, end);
  time_.Note(parcel, Now());
  failure_ = parcel.failure;
  state_.has_begun |= !failure_;
  if (parcel.ended && !failure_ && std::exchange(state_.awaits_export, false))
    has_ended_export_ = true;
}

// Moves the cursors over these messages.
void Loader::Pass(const Parcel& parcel, MessageIndex begin, MessageIndex end) {
  for (size_t at = begin.portion; at <= end.portion && at < parcel.portions.size(); ++at) {
    const Portion& portion = parcel.portions[at];
    const bool is_file = portion.partition < 0;
    Cursor reached = portion.reached;
    if (at == end.portion) {
      if (end.message >= portion.messages.size()) return;
      reached = CursorBefore(portion, end.message);
    }
    if (portion.can_be_resumed && (!is_file || reached.next > 0))
      state_.cursors[portion.Name()] = std::move(reached);
    if (at == end.portion || !portion.taken_bytes) continue;
    const auto [high, low] = TakenFile::Of(portion.origin).hash;
    taken_.push_back({{high, low}, *portion.taken_bytes, Now()});
    if (table_.table() == nullptr && stand_ins_.size() < kMaxStandIns) {
      stand_ins_.push_back(portion.origin);
    } else {
      state_.cursors.erase(portion.origin);
    }
  }
}

void Loader::Flush() {
  if (unstaged_.empty()) return;
  std::vector<ChangeBatch> batches = std::exchange(unstaged_, {});
  if (!rules_.key.empty() || spec_.dedupe) batches = {ChangeBatch::Concatenate(batches)};
  unstaged_bytes_ = 0;
  lease_.reset();
  TableWriter& writer = table_.writer();
  const std::optional<Timestamp> kept_from =
      spec_.retain ? PartitionStart(writer.table(), Now() - *spec_.retain) : std::nullopt;
  for (ChangeBatch& batch : batches) batch = FilterEvents(batch, spec_, kept_from, writer, state_);
  if (rules_.key.empty()) return writer.staging().Append(batches);
  StageInOrder(writer, batches.front());
}

bool Loader::HasUncommitted() const {
  return table_.table() != nullptr &&
         (table_.in_progress() || !unstaged_.empty() || !taken_.empty() || has_ended_export_);
}

void Loader::Commit() {
  rejects_.Commit();
  time_.Advance(table_.table() != nullptr &&
                (rules_.format.is_debezium() || !rules_.event_time.empty()));
  if (!HasUncommitted()) return;
  TableWriter& writer = table_.writer();
  if (!writer.in_progress()) writer.Refresh();
  Tombstones taken = TakenFiles(writer.table());
  std::ranges::sort(taken_, {}, &Tombstones::Entry::key);
  taken.Add(taken_);
  for (const std::string& file : std::exchange(stand_ins_, {})) state_.cursors.erase(file);
  for (const std::string& run : taken.staged()) writer.staging().DependOn(run);

  state_.commit = RandomId() | 1;
  TableWriter::State stored{.summary = {{kStateKey, state_.awaits_export ? "copying" : "live"}}};
  taken.Describe(stored.summary);
  stored.Set(IngestState::kKey, state_.Serialize());
  if (state_.watermark != Timestamp())
    stored.summary[kWatermarkKey] = FormatTimestamp(state_.watermark);
  if (spec_.retain)
    expired_before_ = expired_before_.or_else(
        [&] { return PartitionStart(writer.table(), Now() - *spec_.retain); });
  if (expired_before_) stored.summary[kExpiredKey] = std::to_string(ToMicros(*expired_before_));
  FaultPoint("ingest.commit", spec_.name);
  const auto note_dropped = [this](const iceberg::Table& table) {
    const int64_t time =
        std::max(NumberProperty(table, kDroppedProperty), ToMicros(*expired_before_));
    return iceberg::MetadataEdit{.properties = {{kDroppedProperty, std::to_string(time)}}};
  };
  writer.Commit(stored,
                std::exchange(has_dropped_, false) ? note_dropped : TableWriter::MakeEdit());
  taken_.clear();
  has_ended_export_ = false;
}

void Loader::Expire() {
  if (!spec_.retain) return;
  TableWriter& writer = table_.writer();
  expired_before_ = PartitionStart(writer.table(), Now() - *spec_.retain);
  for (const FileNumber file :
       FilesBefore(writer.table(), writer.files(), expired_before_.value())) {
    writer.staging().ReplaceFile(file);
    has_dropped_ = true;
  }
  if (writer.in_progress()) Commit();
}

}  // namespace headwater
