#include "sync/enrolment.h"

#include "sync/table_layout.h"

namespace headwater {
namespace {

void Try(Enrolment& enrolment, Source& source, bool preview) {
  const TableSpec& spec = *enrolment.spec;
  const TableRequest request = spec.RequestFor(enrolment.table);
  const auto take = [&](FollowedTable followed) {
    enrolment.shaper = spec.make_shaper(followed.description);
    enrolment.columns = ColumnsFor(spec, followed.description, *enrolment.shaper);
    enrolment.followed = std::move(followed);
  };
  const TableHistory& history = enrolment.history;
  if (preview || history.shape.empty() || history.afresh) take(source.Preview(request, history));
  if (!preview) take(source.Follow(request, history));
}

}  // namespace

bool StopsOneTable(const Error& error) {
  return error.kind() == ErrorKind::kInput || error.kind() == ErrorKind::kConfig ||
         error.kind() == ErrorKind::kBug;
}

std::optional<ColumnMap> Probe(const TableSpec& spec, const TableName& table, Source& source) {
  try {
    const TableDescription description = source.Describe(spec.RequestFor(table));
    return ColumnsFor(spec, description, *spec.make_shaper(description));
  } catch (const Error& error) {
    if (!StopsOneTable(error)) throw;
    return std::nullopt;
  }
}

void Enrolment::Run(Source& source, bool preview) {
  try {
    Try(*this, source, preview);
  } catch (const Error& error) {
    if (!StopsOneTable(error)) throw;
    if (may_start_afresh && !history.afresh) {
      history.afresh = true;
      Run(source, preview);
      return;
    }
    refusal = {Probe(*spec, table, source) ? Halt::Kind::kFailed : Halt::Kind::kRefused, error};
  }
}

}  // namespace headwater
