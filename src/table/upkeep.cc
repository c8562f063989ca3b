#include "table/upkeep.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "base/error.h"
#include "iceberg/parquet_reader.h"
#include "table/own_state.h"
#include "table/sweep.h"

namespace headwater {
namespace {

using namespace std::chrono_literals;

constexpr Duration kPoll = 200ms;

// What compaction holds for a row beside its cells: its key, its place and its index entry.
constexpr int64_t kBytesBesideRow = 48;

// The writer waits for upkeep past these.
constexpr FileNumber kMaxFilesAhead = 256;
constexpr int64_t kFewDeletedRows = 1'000'000;

constexpr int kMaxLostInARow = 20;

Duration SweepInterval(const Retention& retention) {
  return std::clamp<Duration>(
      std::min({retention.grace, retention.history, retention.purge_after}) / 4, 1s, 15min);
}

}  // namespace

Timestamp Upkeep::Step() {
  if (writer_.in_progress()) return Now() + kPoll;
  if (IsReady(task_) || (task_.valid() && IsFarBehind())) Finish();
  if (!task_.valid()) StartWhatIsDue();
  return task_.valid() ? Now() + kPoll : sweep_at_;
}

bool Upkeep::IsFarBehind() const {
  const FileSet& files = writer_.files();
  return files.next_number() - next_file_at_start_ > kMaxFilesAhead ||
         files.deleted_row_count() > std::max(files.live_row_count(), kFewDeletedRows);
}

void Upkeep::Settle(const std::stop_token& stop) {
  if (writer_.in_progress()) return;
  const std::stop_callback cancel(stop, [this] { cancel_.request_stop(); });
  for (Step(); task_.valid() && !stop.stop_requested(); Step()) task_.wait();
}

void Upkeep::Finish() { task_.get()(); }

void Upkeep::StartWhatIsDue() {
  const WriterOptions& options = writer_.options();
  next_file_at_start_ = writer_.files().next_number();
  if (Now() >= sweep_at_) {
    StartSweep(options.retention.grace);
    return;
  }
  const auto groups = PlanUpkeep(Facts(), options.files.max_bytes, options.retention.purge_after);
  if (!groups.empty()) StartCompaction(groups);
}

std::vector<FileFacts> Upkeep::Facts() {
  const FileSet& files = writer_.files();
  std::erase_if(bytes_per_row_, [&](const auto& known) { return !files.Contains(known.first); });
  const int64_t now = ToMillis(Now());
  std::vector<FileFacts> facts;
  for (const FileNumber number : files.numbers()) {
    const FileSet::File& file = files[number];
    int64_t& width = bytes_per_row_[number];
    if (width == 0) {
      width = iceberg::ParquetReader(writer_.table().store(), file.path).BytesPerRow() +
              kBytesBesideRow;
    }
    facts.push_back({number, file.partition, file.live_rows() * width,
                     (file.row_count - file.live_rows()) * width,
                     std::chrono::milliseconds(now - MadeAt(file.path))});
  }
  return facts;
}

void Upkeep::StartCompaction(std::span<const FileGroup> groups) {
  task_ = pool_.Submit(
      [this, compaction = std::make_unique<Compaction>(writer_.table(), writer_.files(), groups),
       options = writer_.options(), stop = cancel_.get_token()]() mutable -> Continuation {
        std::optional<Error> failure;
        try {
          compaction->Run(options.files, options.cache_dir, stop);
        } catch (const Error& error) {
          failure = error;
        }
        return [this, compaction = std::move(compaction), failure] {
          if (!failure) {
            lost_in_a_row_ = writer_.Commit(*compaction) ? 0 : lost_in_a_row_ + 1;
            return;
          }
          if (failure->kind() == ErrorKind::kCancelled) return;
          // Another process may have rewritten an input and removed it.
          writer_.Refresh();
          for (const Compaction::Group& group : compaction->groups()) {
            for (const Compaction::Input& input : group.inputs) {
              if (!writer_.files().Contains(input.number)) return;
            }
          }
          throw Error(*failure);
        };
      });
}

void Upkeep::StartSweep(Duration grace) {
  const Retention& retention = writer_.options().retention;
  if (const iceberg::Snapshot* current = writer_.table().current();
      current != nullptr && writer_.table().RecallsRemovedValues(*current)) {
    writer_.ForgetRemovedFiles(/*and_snapshots=*/false);
  }
  if (!Thin(writer_.table(), retention).empty()) {
    writer_.Edit([&](const iceberg::Table& table) {
      return iceberg::MetadataEdit{.expired = Thin(table, retention)};
    });
  }
  const auto sweep = std::make_shared<Sweep>(writer_.table(), grace);
  const auto done = [this] { sweep_at_ = Now() + SweepInterval(writer_.options().retention); };
  const auto fence_and_delete = [this, sweep, done] {
    writer_.Edit([&](const iceberg::Table& table) { return sweep->Fence(table); });
    task_ = pool_.Submit([this, sweep, done, fenced = writer_.table().Clone()]() -> Continuation {
      return [this, done, count = sweep->Delete(fenced)] {
        swept_ += count;
        done();
      };
    });
  };
  task_ =
      pool_.Submit([sweep, done, fence_and_delete, stop = cancel_.get_token()]() -> Continuation {
        if (!stop.stop_requested() && sweep->Find()) return fence_and_delete;
        return done;
      });
}

size_t Upkeep::SweepNow(Duration grace) {
  swept_ = 0;
  for (StartSweep(grace); task_.valid();) Finish();
  return swept_;
}

void Upkeep::CompactNow(Goal goal) {
  writer_.Refresh();
  const FileNumber end = writer_.files().next_number();
  while (true) {
    std::vector<FileFacts> facts = Facts();
    std::erase_if(facts, [&](const FileFacts& file) {
      return file.number >= end || (goal == Goal::kNoDeletedRows && file.deleted_bytes == 0);
    });
    const auto groups = PlanThorough(facts, writer_.options().files.max_bytes);
    if (groups.empty()) return;
    StartCompaction(groups);
    Finish();
    if (lost_in_a_row_ == kMaxLostInARow) {
      throw Error(ErrorKind::kConflict, "conflict: another process keeps undoing the compaction",
                  "Give `grace` more time than a compaction takes, or pause the table first.");
    }
  }
}

}  // namespace headwater
