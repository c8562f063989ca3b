#include "sync/verdict.h"

#include <arrow/api.h>

#include <array>
#include <utility>

#include "base/arrow_status.h"
#include "model/columns.h"

namespace headwater {

void Verdict::Add(Difference difference, const std::shared_ptr<arrow::RecordBatch>& more_keys) {
  if (more_keys->num_rows() == 0) return;
  Verdict more;
  const auto [count, name] =
      std::array{std::pair{&more.missing, "missing"}, std::pair{&more.extra, "extra"},
                 std::pair{&more.different, "different"}}
          .at(std::to_underlying(difference));
  *count = more_keys->num_rows();
  const auto first = more_keys->Slice(0, kMaxKeys);
  more.keys = Ok(first->AddColumn(
      0, kDifferenceColumn,
      Ok(arrow::MakeArrayFromScalar(arrow::StringScalar(name), first->num_rows()))));
  Add(more);
}

void Verdict::Add(const Verdict& other) {
  compared += other.compared;
  missing += other.missing;
  extra += other.extra;
  different += other.different;
  if (!keys) {
    keys = other.keys;
  } else if (other.keys && other.keys->schema()->Equals(keys->schema())) {
    keys = Concatenate({keys, other.keys->Slice(0, kMaxKeys - keys->num_rows())});
  }
}

}  // namespace headwater
