#pragma once

#include <arrow/api.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/arrow_status.h"
#include "model/change_batch.h"
#include "source/postgres/source_table.h"

// What the decoders' tests share.
namespace headwater::postgres {

constexpr uint32_t kTestOid = 20000;
constexpr uint32_t kInt4Oid = 23;
constexpr uint32_t kTextOid = 25;
constexpr uint32_t kDateOid = 1082;
constexpr uint32_t kInetOid = 869;

// public.t, with the key `id` and the column `v`.
inline std::shared_ptr<SourceTable> TestTable(uint32_t key_type = kInt4Oid,
                                              uint32_t value_type = kTextOid) {
  auto table = std::make_shared<SourceTable>(SourceTable{
      .oid = kTestOid,
      .name = "public.t",
      .columns =
          {{.name = "id", .type = {.oid = key_type}, .number = 1, .declared_oid = key_type},
           {.name = "v", .type = {.oid = value_type}, .number = 3, .declared_oid = value_type}},
      .schema = {.key = {0}}});
  for (const SourceColumn& column : table->columns) {
    table->schema.fields.push_back({column.name, LakeType(column.type)});
  }
  return table;
}

// Each change as text, such as "upsert 1 null". An absent cell is "absent".
inline std::vector<std::string> Print(const ChangeBatch& batch) {
  constexpr std::array kOps = {"upsert", "delete", "rekey", "truncate", "reread"};
  Ok(batch.rows->ValidateFull());
  std::vector<std::string> lines;
  for (int64_t row = 0; row < batch.size(); ++row) {
    std::string line = kOps.at(std::to_underlying(batch.ops[row]));
    for (int column = 0; column < batch.rows->num_columns(); ++column) {
      const bool absent =
          batch.absent.contains(column) && std::ranges::contains(batch.absent.at(column), row);
      line +=
          " " + (absent ? "absent" : Ok(batch.rows->column(column)->GetScalar(row))->ToString());
    }
    lines.push_back(line);
  }
  return lines;
}

}  // namespace headwater::postgres
