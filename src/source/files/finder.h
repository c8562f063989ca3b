#pragma once

#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "model/message_source.h"
#include "source/files/place.h"

namespace headwater::files {

// Finds the files that a table has not taken. It holds 24 bytes for each that it has.
class Finder {
 public:
  struct Found {
    FileFacts facts;
    std::optional<int64_t> bytes_when_taken;  // Set if it has changed since.
  };

  struct Listing {
    std::map<std::string, Found> files;
    std::optional<std::string> first_unsettled;
    bool is_cut = false;  // There were too many.
  };

  // A file is left alone until it has not been written to for `settle`. `place` must outlive it.
  Finder(Place& place, std::vector<TakenFile> taken, Duration poll_interval, Duration settle,
         std::stop_token stop);

  // A listing that takes long is repeated less often.
  Timestamp due_at() const { return due_at_; }
  Listing List();

  void MarkTaken(const std::string& location, int64_t bytes);

  // It is found again once it has changed.
  void MarkUnreadable(const std::string& location, const FileFacts& facts) {
    unreadable_[location] = facts;
  }

 private:
  std::optional<int64_t> BytesWhenTaken(const std::string& location) const;

  Place& place_;
  Duration poll_interval_;
  Duration settle_;
  std::stop_token stop_;
  std::vector<TakenFile> taken_;  // Sorted.
  std::map<std::pair<uint64_t, uint64_t>, int64_t> lately_taken_;
  std::map<std::string, FileFacts> unreadable_;
  Timestamp due_at_;
  Timestamp thorough_at_;
};

}  // namespace headwater::files
