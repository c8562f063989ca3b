#include "source/files/finder.h"

#include <algorithm>
#include <utility>

namespace headwater::files {
namespace {

constexpr size_t kMaxListed = 200'000;
constexpr size_t kMaxLatelyTaken = 50'000;

// How many times its own duration the next listing waits.
constexpr int kRest = 2;
constexpr int kRestAfterThorough = 20;

// Of a file that is there twice, the later comes first.
void Tidy(std::vector<TakenFile>& taken) {
  std::ranges::stable_sort(taken, {}, &TakenFile::hash);
  taken.erase(std::ranges::unique(taken, {}, &TakenFile::hash).begin(), taken.end());
}

}  // namespace

Finder::Finder(Place& place, std::vector<TakenFile> taken, Duration poll_interval, Duration settle,
               std::stop_token stop)
    : place_(place),
      poll_interval_(poll_interval),
      settle_(place.shows_unfinished() ? settle : Duration()),
      stop_(std::move(stop)),
      taken_(std::move(taken)) {
  std::ranges::reverse(taken_);
  Tidy(taken_);
}

std::optional<int64_t> Finder::BytesWhenTaken(const std::string& location) const {
  const auto hash = TakenFile::Of(location).hash;
  if (const auto late = lately_taken_.find(hash); late != lately_taken_.end()) return late->second;
  const auto found = std::ranges::lower_bound(taken_, hash, {}, &TakenFile::hash);
  return found != taken_.end() && found->hash == hash ? std::optional(found->bytes) : std::nullopt;
}

void Finder::MarkTaken(const std::string& location, int64_t bytes) {
  unreadable_.erase(location);
  lately_taken_[TakenFile::Of(location).hash] = bytes;
  if (lately_taken_.size() < kMaxLatelyTaken) return;
  std::vector<TakenFile> all;
  all.reserve(lately_taken_.size() + taken_.size());
  for (const auto& [hash, size] : std::exchange(lately_taken_, {})) all.push_back({hash, size});
  all.insert(all.end(), taken_.begin(), taken_.end());
  Tidy(taken_ = std::move(all));
}

Finder::Listing Finder::List() {
  const Timestamp began = Now();
  const bool thorough = began >= thorough_at_;
  Listing listing;
  place_.List(thorough, [&](const std::string& location, const auto& examine) {
    if (stop_.stop_requested()) throw Error(ErrorKind::kCancelled, "stopped while listing files");
    const std::optional<int64_t> taken = BytesWhenTaken(location);
    if (taken && !thorough) return true;
    if (listing.is_cut && location > listing.files.rbegin()->first) return false;
    const std::optional<FileFacts> facts = examine();
    if (!facts || facts->bytes == taken) return true;
    // An empty file may have been made only just now.
    if (facts->bytes == 0 || (unreadable_.contains(location) && unreadable_.at(location) == *facts))
      return false;
    if (std::chrono::abs(Now() - facts->modified) < settle_) {
      listing.first_unsettled = std::min(listing.first_unsettled.value_or(location), location);
      return false;
    }
    listing.files[location] = {*facts, taken};
    if (listing.files.size() > kMaxListed) {
      listing.files.erase(std::prev(listing.files.end()));
      listing.is_cut = true;
    }
    return false;
  });
  const Timestamp now = Now();
  due_at_ = listing.is_cut
                ? now
                : now + std::max(poll_interval_, thorough ? Duration() : kRest * (now - began));
  if (thorough) thorough_at_ = now + kRestAfterThorough * (now - began);
  if (listing.is_cut) thorough_at_ = now;
  return listing;
}

}  // namespace headwater::files
