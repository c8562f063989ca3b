#include "table/upkeep.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <memory>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "iceberg/parquet_reader.h"
#include "table/own_state.h"

namespace headwater {
namespace {

using namespace std::chrono_literals;

constexpr Duration kPoll = 200ms;

// Past these the writer turns to upkeep.
constexpr int64_t kMinLivePerDeleted = 4;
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
  while (task_.valid() && !IsReady(task_) && IsFarBehind()) Help(Share::kOneGroup);
  Advance(Share::kAll);
  return task_.valid() ? Now() + kPoll : sweep_at_;
}

bool Upkeep::IsFarBehind() const {
  const FileSet& files = writer_.files();
  return files.next_number() - next_file_at_start_ > kMaxFilesAhead ||
         files.deleted_row_count() >
             std::max(files.live_row_count() / kMinLivePerDeleted, kFewDeletedRows);
}

void Upkeep::Help(Share share) {
  const std::vector<FileGroup> groups = Plan(share);
  if (groups.empty()) {
    task_.wait();
  } else {
    CompactionOf(groups)()();
  }
}

void Upkeep::Settle(const std::stop_token& stop) {
  if (writer_.in_progress()) return;
  const std::stop_callback cancel(stop, [this] { cancel_.request_stop(); });
  for (Advance(Share::kHalf); task_.valid() && !stop.stop_requested(); Advance(Share::kHalf))
    Help(Share::kHalf);
}

void Upkeep::Advance(Share share) {
  if (IsReady(task_)) {
    busy_.clear();
    task_.get()();
  }
  if (task_.valid()) return;
  next_file_at_start_ = writer_.files().next_number();
  if (Now() >= sweep_at_) {
    StartSweep();
  } else if (const std::vector<FileGroup> groups = Plan(share); !groups.empty()) {
    busy_ = groups | std::views::join | std::ranges::to<std::set>();
    task_ = pool_.Submit(CompactionOf(groups));
  }
}

std::vector<FileGroup> Upkeep::Plan(Share share) {
  std::vector<FileFacts> facts = Facts();
  std::erase_if(facts, [this](const FileFacts& file) { return busy_.contains(file.number); });
  const WriterOptions& options = writer_.options();
  auto groups =
      PlanUpkeep(facts, options.files.max_bytes, options.retention.purge_after, Now() - began_at_);
  if (share != Share::kAll && !groups.empty())
    groups.resize(share == Share::kHalf ? (groups.size() + 1) / 2 : 1);
  return groups;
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

Upkeep::Task Upkeep::CompactionOf(std::span<const FileGroup> groups) {
  return [this, compaction = std::make_unique<Compaction>(writer_.table(), writer_.files(), groups),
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
  };
}

void Upkeep::ExpireSnapshots() {
  const iceberg::Table& table = writer_.table();
  // Our last snapshot is tagged, and would keep the files that another engine has since replaced.
  if (const iceberg::Snapshot* own = LatestOwnSnapshot(table);
      own != nullptr && (own != table.current() || table.RecallsRemovedValues(*own))) {
    writer_.ForgetRemovedFiles(/*and_snapshots=*/false);
  }
  const Retention& retention = writer_.options().retention;
  if (Thin(table, retention).empty()) return;
  writer_.Edit([&](const iceberg::Table& newest) {
    return iceberg::MetadataEdit{.expired = Thin(newest, retention)};
  });
}

void Upkeep::Fence(const Sweep& sweep) {
  writer_.Edit([&](const iceberg::Table& table) { return sweep.Fence(table); });
}

void Upkeep::StartSweep() {
  ExpireSnapshots();
  const auto sweep = std::make_shared<Sweep>(writer_.table(), writer_.options().retention.grace);
  const auto done = [this] { sweep_at_ = Now() + SweepInterval(writer_.options().retention); };
  // Files that stay only take room, which is no reason to hold up the source or compaction.
  const auto start = [this, done](Task step) {
    task_ = pool_.Submit([step = std::move(step), done,
                          location = writer_.table().location()]() mutable -> Continuation {
      try {
        return step();
      } catch (const Error& error) {
        spdlog::warn("unused files stay in {} for now: {}", location, error.Describe());
        return done;
      }
    });
  };
  const std::stop_token stop = cancel_.get_token();
  const auto fence_and_delete = [=, this] {
    Fence(*sweep);
    start([=, fenced = writer_.table().Clone()] {
      sweep->Delete(fenced, stop);
      return done;
    });
  };
  start([=]() -> Continuation {
    if (!stop.stop_requested() && sweep->Find()) return fence_and_delete;
    return done;
  });
}

size_t Upkeep::SweepNow(Duration grace) {
  ExpireSnapshots();
  Sweep sweep(writer_.table(), grace);
  return SweepNow(sweep);
}

size_t Upkeep::SweepNow(Sweep& sweep) {
  if (!sweep.Find()) return 0;
  Fence(sweep);
  return sweep.Delete(writer_.table());
}

void Upkeep::CompactNow(Goal goal) {
  writer_.Refresh();
  const FileNumber end = writer_.files().next_number();
  while (true) {
    std::vector<FileFacts> facts = Facts();
    // The values of a dropped column count as deleted.
    const RowLineage lineage(writer_.table());
    for (FileFacts& file : facts) {
      if (file.number < end && file.deleted_bytes == 0 &&
          !iceberg::ParquetReader(writer_.table().store(), writer_.files()[file.number].path)
               .HasOnly(lineage.schema().fields)) {
        file.deleted_bytes = 1;
      }
    }
    std::erase_if(facts, [&](const FileFacts& file) {
      return file.number >= end || (goal == Goal::kNoDeletedRows && file.deleted_bytes == 0);
    });
    const auto groups = PlanThorough(facts, writer_.options().files.max_bytes);
    if (groups.empty()) return;
    CompactionOf(groups)()();
    if (lost_in_a_row_ == kMaxLostInARow) {
      throw Error(ErrorKind::kConflict, "conflict: another process keeps undoing the compaction",
                  "Give `grace` more time than a compaction takes, or pause the table first.");
    }
  }
}

}  // namespace headwater
