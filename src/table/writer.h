#pragma once

#include <functional>
#include <optional>

#include "base/thread_pool.h"
#include "iceberg/table.h"
#include "table/staging.h"
#include "table/turn.h"

namespace headwater {

// Commits to a table, on top of whatever others have committed. Any number of batches are staged
// and then committed at once, so a transaction of any size appears whole. One thread at a time uses
// it. After any error, drop it and open the table again.
class TableWriter {
 public:
  // `pool` merges the index, and must outlive the writer.
  TableWriter(iceberg::Table table, WriterOptions options, ThreadPool& pool);

  void Stage(const ChangeBatch& changes) { staging_.Apply(changes); }
  Staging& staging() { return staging_; }

  // Where a writer that follows a source stands. Bulky values are kept in files, which later
  // snapshots share while the values stay the same.
  struct State {
    // Every later commit writes a snapshot's summary again, so only a short value goes there.
    void Set(const std::string& key, std::string value) {
      (std::ssize(value) > 2 * kKiB ? bulky : summary)[key] = std::move(value);
    }

    iceberg::Properties summary;
    iceberg::Properties bulky;
  };
  using MakeEdit = std::function<iceberg::MetadataEdit(const iceberg::Table&)>;

  // Makes all that is staged the next snapshot, and leaves the state as it is. It gets a conflict
  // if the table is paused.
  void Commit(const MakeEdit& make_edit = {});

  // Likewise with a new state, and also gets a conflict if another has committed some other state.
  // After an edit of the schema, open the table again.
  void Commit(const State& state, const MakeEdit& make_edit = {});

  // Something has been staged since the last commit. The next four need that not to be so.
  bool in_progress() const { return staging_.in_progress(); }

  // Takes in what others have committed.
  void Refresh();

  // Commits the groups whose inputs are all still there, with the rows deleted meanwhile, and
  // deletes the outputs of the others. Says whether there was any such group.
  bool Commit(const Compaction& compaction);

  // Commits the edit that `make` gives for the newest version.
  void Edit(const MakeEdit& make);

  // Commits the same rows, in manifests that tell of no removed file. It may also expire every
  // earlier snapshot that no tag or bookmark keeps.
  void ForgetRemovedFiles(bool and_snapshots);

  // Removes from the cache what this writer has no use for.
  void TidyCache() { staging_.index().RemoveUnusedRuns(); }

  const iceberg::Table& table() const { return table_; }
  const FileSet& files() const { return staging_.files(); }
  const AwaitedKeys& awaited() const { return staging_.awaited(); }
  const WriterOptions& options() const { return options_; }

 private:
  // Calls `attempt`, on the newest version each time, until it says that nobody came first.
  void Insist(const std::function<bool()>& attempt);
  bool TryToPublish(iceberg::Properties state, iceberg::SnapshotUpdate update);
  iceberg::Properties Store(const State& state);
  void FinishRekeying();
  void CheckNotPaused() const;
  void Adopt();
  bool MayBeSwept(int64_t made_at) const;
  iceberg::Properties LatestState() const;

  iceberg::Table table_;
  WriterOptions options_;
  Staging staging_;
  Turn turn_;
  iceberg::Properties state_;  // That the next commit with a state continues from.
  iceberg::Properties bulky_;  // What its files hold, where this writer knows.
};

}  // namespace headwater
