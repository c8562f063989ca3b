#include "table/expiry.h"

#include <algorithm>
#include <ranges>

#include "iceberg/transform.h"
#include "iceberg/value.h"
#include "table/own_state.h"

namespace headwater {
namespace {

namespace chrono = std::chrono;
using enum iceberg::Transform;

auto FindTimeField(const iceberg::PartitionSpec& spec) {
  return std::ranges::find_if(spec, [](const iceberg::PartitionField& field) {
    return std::ranges::contains(std::array{kYear, kMonth, kDay, kHour}, field.transform);
  });
}

}  // namespace

std::optional<int> PartitionTimeColumn(const iceberg::PartitionSpec& spec, const Schema& schema) {
  const auto field = FindTimeField(spec);
  if (field == spec.end()) return std::nullopt;
  return iceberg::SourceColumn(*field, schema);
}

std::optional<Timestamp> PartitionStart(const iceberg::Table& table, Timestamp time) {
  const auto field = FindTimeField(table.spec());
  if (field == table.spec().end()) return std::nullopt;
  if (field->transform == kHour) return chrono::floor<chrono::hours>(time);
  const chrono::year_month_day date(chrono::floor<chrono::days>(time));
  if (field->transform == kDay) return chrono::sys_days(date);
  return chrono::sys_days(date.year() /
                          (field->transform == kYear ? chrono::January : date.month()) / 1);
}

std::vector<FileNumber> FilesBefore(const iceberg::Table& table, const FileSet& files,
                                    Timestamp time) {
  const auto field = FindTimeField(table.spec());
  if (field == table.spec().end()) return {};
  const auto first_kept =
      iceberg::FromBytes<int32_t>(iceberg::Transformer(*field, TypeKind::kTimestampTz)
                                      .Apply(iceberg::ToBytes(time.time_since_epoch().count())));
  std::vector<FileNumber> numbers = files.numbers();
  std::erase_if(numbers, [&](FileNumber file) {
    const iceberg::Value& value = files[file].partition[field - table.spec().begin()];
    return !value || iceberg::FromBytes<int32_t>(*value) >= first_kept;
  });
  return numbers;
}

std::vector<FileNumber> ExpiredFiles(const iceberg::Table& table, const FileSet& files,
                                     const iceberg::Snapshot& from, const iceberg::Snapshot& to) {
  // `retain` may have been lengthened or removed in between.
  std::optional<Timestamp> furthest;
  for (const iceberg::Snapshot* between : table.snapshots() | std::views::reverse) {
    if (between->sequence_number > to.sequence_number) continue;
    if (between->sequence_number <= from.sequence_number) break;
    if (const auto found = between->summary.find(kExpiredKey); found != between->summary.end())
      furthest = std::max(furthest, {Timestamp(Duration(std::stoll(found->second)))});
  }
  return furthest ? FilesBefore(table, files, *furthest) : std::vector<FileNumber>();
}

}  // namespace headwater
