#include "app/progress_display.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <vector>

#include "app/text_table.h"

namespace headwater::app {
namespace {

constexpr int kBarWidth = 16;
constexpr auto kLineInterval = std::chrono::seconds(3);
constexpr double kLongestEstimateSeconds = 365 * 86'400.0;

}  // namespace

std::string ProgressLine(const CopyProgress& first, const CopyProgress& now, Duration elapsed) {
  const double fraction = std::clamp(now.fraction, 0.0, 1.0);
  const double seconds = std::chrono::duration<double>(elapsed).count();
  std::string line =
      std::format("{} [{:-<{}}] {}% {} row{}", Printable(now.table),
                  std::string(static_cast<size_t>(fraction * kBarWidth), '#'), kBarWidth,
                  std::floor(fraction * 100), FormatCount(now.rows), now.rows == 1 ? "" : "s");
  if (seconds <= 0) return line;
  const auto rows = static_cast<double>(now.rows - first.rows);
  if (rows > 0) line += std::format(", {} rows/s", FormatCount(std::llround(rows / seconds)));
  if (now.finished) {
    return line + std::format(", {} {}", fraction < 1 ? "interrupted after" : "done in",
                              FormatDuration(elapsed));
  }
  if (fraction <= first.fraction) return line;
  const std::chrono::duration<double> left(
      std::min(seconds * (1 - fraction) / (fraction - first.fraction), kLongestEstimateSeconds));
  return line + std::format(", {} left", FormatDuration(std::chrono::round<Duration>(left)));
}

ProgressDisplay::~ProgressDisplay() {
  if (redraw_) SetFooter({});
}

void ProgressDisplay::Update(const CopyProgress& progress) {
  const std::scoped_lock lock(mutex_);
  const Clock::time_point now = Clock::now();
  Copy& copy = copies_.try_emplace(progress.table, progress, now, now).first->second;
  copy.line = ProgressLine(copy.first, progress, std::chrono::floor<Duration>(now - copy.started));
  const std::string line = copy.line;
  const bool due = progress.finished || (!redraw_ && now - copy.said >= kLineInterval);
  if (due) copy.said = now;
  if (progress.finished) copies_.erase(progress.table);

  if (redraw_) {
    std::vector<std::string> lines;
    lines.reserve(copies_.size());
    for (const auto& [table, running] : copies_) lines.push_back(running.line);
    SetFooter(lines);
  }
  if (due) Say(line + "\n");
}

}  // namespace headwater::app
