#include "source/files/files.h"

#include <algorithm>
#include <format>
#include <mutex>
#include <set>
#include <utility>

#include "base/faults.h"
#include "source/files/finder.h"
#include "source/files/open_file.h"
#include "source/files/stdin_reader.h"
#include "store/stores.h"

namespace headwater::files {
namespace {

// Small files take long on S3, and their rows should not wait for a parcel to fill.
constexpr Duration kMaxTimePerParcel = std::chrono::milliseconds(250);

class FilesReader final : public MessageReader {
 public:
  FilesReader(size_t table, Subscription subscription, std::unique_ptr<Place> place,
              const SourceOptions& options, bool once, const std::stop_token& stop)
      : table_(table),
        once_(once),
        subscription_(std::move(subscription)),
        place_(std::move(place)),
        finder_(*place_, std::move(subscription_.taken), options.poll_interval,
                once ? Duration() : options.settle, stop) {}

  std::vector<size_t> tables() const override { return {table_}; }
  Timestamp due_at() const override {
    return listing_.files.empty() ? finder_.due_at() : Timestamp();
  }

  std::vector<Parcel> Next(int64_t max_bytes) override {
    if (listing_.files.empty()) {
      listed_at_ = Now();
      listing_ = finder_.List();
    }
    Parcel parcel{.table = table_};
    const Timestamp deadline = Now() + kMaxTimePerParcel;
    for (int64_t bytes = 0; bytes < max_bytes && !listing_.files.empty() && Now() < deadline;) {
      std::optional<Portion> portion = Read(max_bytes);
      if (portion) bytes += parcel.portions.emplace_back(*std::move(portion)).bytes();
    }
    const bool is_drained = listing_.files.empty() && !listing_.is_cut;
    // While files keep coming, the last is always unsettled, and must not hold the watermark.
    const std::optional<std::string>& unsettled = listing_.first_unsettled;
    parcel.is_unordered = !is_drained || (unsettled && (last_.empty() || unsettled < last_));
    if (is_drained && !unsettled) parcel.drained_at = listed_at_;
    parcel.ended = is_drained && once_;
    std::vector<Parcel> parcels;
    parcels.push_back(std::move(parcel));
    return parcels;
  }

 private:
  // Of the first file that is listed. Nothing if that is gone.
  std::optional<Portion> Read(int64_t max_bytes) {
    const auto& [location, found] = *listing_.files.begin();
    FaultPoint("files.read", location);
    last_ = std::max(last_, location);
    std::optional<Portion> portion = Portion{.origin = location, .reached = CursorOf(location)};
    if (found.bytes_when_taken) {
      portion->taken_bytes = found.facts.bytes;
      portion->fault =
          ChangedFile(std::format("from {} bytes to {}", FormatCount(*found.bytes_when_taken),
                                  FormatCount(found.facts.bytes)));
    } else if (Open(*portion)) {
      portion = file_->Next(max_bytes);
    } else if (!portion->fault) {
      portion.reset();
    }
    if (portion && !portion->taken_bytes && !portion->fault) return portion;

    if (portion && portion->taken_bytes) {
      finder_.MarkTaken(location, *portion->taken_bytes);
      subscription_.cursors.erase(location);
    } else if (portion) {
      finder_.MarkUnreadable(location, found.facts);
      subscription_.cursors[location] = portion->reached;
    }
    file_.reset();
    listing_.files.erase(listing_.files.begin());
    return portion;
  }

  Cursor CursorOf(const std::string& location) const {
    const auto found = subscription_.cursors.find(location);
    return found != subscription_.cursors.end() ? found->second : Cursor();
  }

  bool Open(Portion& portion) {
    try {
      if (const auto file = file_ ? nullptr : place_->Open(portion.origin))
        file_.emplace(portion.origin, file, subscription_.format, portion.reached);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kInput) throw;
      portion.fault = error;
    }
    return file_.has_value();
  }

  size_t table_;
  bool once_;
  Subscription subscription_;
  std::unique_ptr<Place> place_;
  Finder finder_;
  Finder::Listing listing_;
  Timestamp listed_at_;
  std::string last_;  // By name, of those that it has read.
  std::optional<OpenFile> file_;
};

class FilesSource final : public MessageSource {
 public:
  FilesSource(SourceOptions options, std::stop_token stop)
      : options_(std::move(options)), stop_(std::move(stop)) {}

  std::vector<std::unique_ptr<MessageReader>> Open(std::vector<Subscription> subscriptions,
                                                   bool once) override {
    std::vector<std::unique_ptr<MessageReader>> readers;
    for (Subscription& subscription : subscriptions) {
      const std::string pattern = subscription.patterns.front();
      readers.push_back(pattern == kStdin ? ReadStdin(readers.size(), subscription.format, stop_)
                                          : std::make_unique<FilesReader>(
                                                readers.size(), std::move(subscription),
                                                PlaceOf(pattern), options_, once, stop_));
    }
    return readers;
  }

  Finding Diagnose(const Subscription& subscription) override {
    const std::string& pattern = subscription.patterns.front();
    if (pattern == kStdin) return {.message = "it reads stdin"};
    int64_t count = 0;
    ForEach(pattern, [&](const std::string&) { ++count; });
    if (count > 0)
      return {.message = std::format("files that match {}: {}", pattern, FormatCount(count))};
    return {Finding::Level::kWarning, std::format("no file matches {} yet", pattern),
            "A path is relative to the config file. No wildcard matches a leading . or _."};
  }

  void ForEach(const std::string& pattern, const std::function<void(const std::string&)>& visit) {
    PlaceOf(pattern)->List(/*thorough=*/true, [&](const std::string& location, const auto&) {
      visit(location);
      return true;
    });
  }

 private:
  std::unique_ptr<Place> PlaceOf(const std::string& pattern) {
    if (!IsOnS3(pattern)) return InFolders(Glob(pattern));
    const std::scoped_lock lock(mutex_);
    if (!bucket_) bucket_ = OpenS3Store(options_.s3);
    return InBucket(Glob(pattern), bucket_);
  }

  const SourceOptions options_;
  const std::stop_token stop_;
  std::mutex mutex_;
  std::shared_ptr<Bucket> bucket_;
};

}  // namespace

std::unique_ptr<MessageSource> OpenSource(SourceOptions options, const std::stop_token& stop) {
  return std::make_unique<FilesSource>(std::move(options), stop);
}

std::unique_ptr<MessageReader> OpenExport(Subscription subscription, const std::string& table,
                                          const S3Options& s3, const std::stop_token& stop) {
  FilesSource source({.s3 = s3}, stop);
  std::string& pattern = subscription.patterns.front();
  if (!pattern.ends_with(".parquet"))
    pattern += pattern.ends_with('/') ? "**/*.parquet" : "/**/*.parquet";

  // RDS writes <export>/<database>/<schema>.<table>/<batch>/part-*.parquet.
  const size_t root = Glob(pattern).root().size();
  std::set<std::string> folders;
  source.ForEach(pattern, [&](const std::string& location) {
    const std::string path = location.substr(0, location.rfind('/') + 1);
    const size_t dot = path.rfind('.');
    const bool is_of_table =
        dot != std::string::npos && dot >= root && path.find('=', root) == std::string::npos;
    folders.insert(is_of_table ? path.substr(0, path.find('/', dot) + 1) : "");
  });
  if (folders.empty())
    throw Error(ErrorKind::kInput, "no file matches " + pattern,
                "Correct the `path` under `bootstrap`.");
  if (folders.size() > 1) {
    std::erase_if(folders,
                  [&](const std::string& folder) { return !folder.ends_with("/" + table + "/"); });
    if (folders.size() != 1) {
      throw Error(ErrorKind::kInput,
                  "the export has several tables, and it is not plain which is meant",
                  "Give the table's own folder as the `path` under `bootstrap`.");
    }
    pattern = Glob::Escape(*folders.begin()) + "**/*.parquet";
  }
  subscription.format = {MessageFormat::kParquet};
  return std::move(source.Open({std::move(subscription)}, /*once=*/true).front());
}

}  // namespace headwater::files
