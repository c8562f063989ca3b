#include "ingest/event_filter.h"

#include <arrow/api.h>

#include <algorithm>
#include <ranges>

#include "table/file_scan.h"

namespace headwater {
namespace {

using Times = std::vector<std::optional<Timestamp>>;

// An event that lacks one of the values repeats none.
std::vector<bool> FindDuplicates(const arrow::RecordBatch& events, const Times& times,
                                 const IngestTable& spec, TableWriter& writer) {
  const Schema indexed{writer.table().schema().fields, Index::ColumnsOf(writer.table())};
  std::vector<bool> duplicates(times.size());
  if (indexed.key.empty()) return duplicates;
  const std::vector<int> by = KeyWithin(indexed, events);
  const std::vector<KeyHash> hashes = HashKeys(events, by);
  std::vector<uint32_t> rows = SortByHash(hashes);
  std::erase_if(rows, [&](uint32_t row) {
    return !times[row] || std::ranges::any_of(by, [&](int column) {
      return events.column_data()[column]->IsNull(row);
    });
  });
  std::vector<KeyHash> keys;
  for (const uint32_t row : rows) {
    if (keys.empty() || keys.back() != hashes[row]) keys.push_back(hashes[row]);
  }

  std::vector<Index::Match> matches = writer.staging().index().FindAll(keys);
  std::ranges::sort(matches, {}, &Index::Match::key);
  const std::string& time = spec.decode.event_time;
  const Field& field = indexed.fields[indexed.Find(time.empty() ? kWrittenAtColumn : time).value()];
  const auto places =
      matches | std::views::transform(&Index::Match::location) | std::ranges::to<std::vector>();
  const Times stored =
      EventTimesOf(*writer.staging().fetcher().Fetch({&field, 1}, places)->column(0));

  std::vector<Timestamp> known;
  size_t match = 0;
  auto row = rows.begin();
  for (uint32_t key = 0; key < keys.size(); ++key) {
    known.clear();
    for (; match < matches.size() && matches[match].key == key; ++match) {
      if (stored[match]) known.push_back(*stored[match]);
    }
    for (; row != rows.end() && hashes[*row] == keys[key]; ++row) {
      const Timestamp own = *times[*row];
      duplicates[*row] = std::ranges::any_of(known, [&](Timestamp other) {
        return std::max(own, other) - spec.dedupe->within <= std::min(own, other);
      });
      if (!duplicates[*row]) known.push_back(own);
    }
  }
  return duplicates;
}

}  // namespace

ChangeBatch FilterEvents(const ChangeBatch& events, const IngestTable& spec,
                         std::optional<Timestamp> expired_before, TableWriter& writer,
                         IngestState& state) {
  const auto column = spec.decode.event_time.empty()
                          ? nullptr
                          : events.rows->GetColumnByName(spec.decode.event_time);
  if (!column && (!spec.dedupe || !spec.decode.event_time.empty())) return events;
  const Times times = column ? EventTimesOf(*column) : Times(events.size(), Now());
  const std::vector<bool> duplicates = spec.dedupe
                                           ? FindDuplicates(*events.rows, times, spec, writer)
                                           : std::vector<bool>(times.size());
  std::vector<uint32_t> kept;
  kept.reserve(times.size());
  int64_t expired = 0;
  int64_t late = 0;
  for (uint32_t row = 0; row < times.size(); ++row) {
    if (duplicates[row]) continue;
    if (times[row] && times[row] < expired_before) {
      ++expired;
      continue;
    }
    late += column && times[row] && state.watermark != Timestamp() && times[row] < state.watermark
                ? 1
                : 0;
    kept.push_back(row);
  }
  state.counts["expired"] += expired;
  state.counts["late"] += late;
  state.counts["duplicate"] += events.size() - std::ssize(kept) - expired;
  return std::ssize(kept) == events.size() ? events : events.Select(kept);
}

}  // namespace headwater
