#include "ingest/growing_table.h"

#include <arrow/record_batch.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <format>
#include <ranges>
#include <utility>

#include "codec/respell.h"
#include "iceberg/catalog.h"
#include "model/conversion.h"
#include "sync/table_layout.h"
#include "table/column_change.h"
#include "table/file_scan.h"
#include "table/own_state.h"
#include "table/recast.h"

namespace headwater {
namespace {

constexpr size_t kColumnsShown = 8;

std::vector<std::string> KeyOf(const IngestTable& spec) {
  std::vector<std::string> key = spec.decode.key;
  if (!key.empty() && !spec.decode.shard_column.empty()) key.push_back(spec.decode.shard_column);
  return key;
}

std::string Describe(const Schema& before, const Schema& after) {
  std::vector<std::string> changes;
  for (const Field& field : after.fields) {
    const std::optional<int> known = before.Find(field.name);
    if (!known || before.fields[*known].type != field.type)
      changes.push_back(std::format(
          "{} {}", field.name,
          field.type.is_nested() ? field.type.ToString().substr(0, 60) : field.type.ToString()));
  }
  if (const size_t count = changes.size(); count > kColumnsShown) {
    changes.resize(kColumnsShown);
    changes.push_back(std::format("and {} more", count - kColumnsShown));
  }
  return changes | std::views::join_with(std::string_view(", ")) | std::ranges::to<std::string>();
}

}  // namespace

GrowingTable::GrowingTable(const IngestTable& spec, const SyncContext& context)
    : spec_(spec), context_(context) {
  if (std::optional<iceberg::Table> table = iceberg::Table::Load(spec.catalog)) {
    CheckRules(*table);
    Reopen(*std::move(table));
  }
}

void GrowingTable::CheckRules(const iceberg::Table& table) const {
  const auto differs = [&]() -> const char* {
    if (FollowsASource(table) || table.properties().contains(kDerivedProperty)) return "from";
    if (!std::ranges::equal(KeyFields(table.schema()), KeyOf(spec_), {}, &Field::name))
      return "key, or sharded";
    if (TableRules::Of(table.properties()) != spec_.rules) return "order_by, on_delete or format";
    if (!std::ranges::equal(table.spec(),
                            iceberg::ParsePartitionSpec(spec_.partition_by, table.schema()), {},
                            &iceberg::PartitionField::name, &iceberg::PartitionField::name))
      return "partition_by or event_time";
    return nullptr;
  };
  if (differs() == nullptr) return;
  throw Error(ErrorKind::kInput, std::format("it was made with another {}", differs()),
              std::format("Change that back. To start afresh, stop Headwater and {}.",
                          spec_.catalog->HowToRemove()));
}

void GrowingTable::Reopen(iceberg::Table table) {
  upkeep_.reset();
  writer_.reset();
  Schema columns{Type::Struct(ColumnsOf(table).fields).Bare().children};
  if (spec_.decode.is_ordered_by_position())
    std::erase_if(columns.fields, [](const Field& field) { return field.name == kPositionColumn; });
  if (columns != *columns_) Expect(std::move(columns));
  stored_ = std::move(table);
}

iceberg::MetadataEdit GrowingTable::Settings(const iceberg::Table& table) const {
  std::optional<std::string> ids;
  const Schema& schema = table.schema();
  if (spec_.dedupe && std::ranges::all_of(spec_.dedupe->by, [&](const std::string& name) {
        return schema.Find(name).has_value();
      })) {
    ids.emplace();
    for (const std::string& name : spec_.dedupe->by)
      *ids += std::format("{}{}", ids->empty() ? "" : ",",
                          std::to_underlying(schema.fields[*schema.Find(name)].id));
  }
  const iceberg::Properties& now = table.properties();
  if (ids == (now.contains(Index::kIndexedProperty) ? std::optional(now.at(Index::kIndexedProperty))
                                                    : std::nullopt))
    return {};
  return {.properties = {{Index::kIndexedProperty, ids}}};
}

TableWriter& GrowingTable::writer() {
  if (writer_) return *writer_;
  if (const iceberg::MetadataEdit edit = Settings(*stored_); !edit.properties.empty())
    stored_->Edit(edit);
  if (spec_.dedupe && Index::ColumnsOf(*stored_).empty())
    spdlog::warn("{}: no record has had all the fields of `dedupe` yet, so none is a duplicate",
                 spec_.name);
  writer_.emplace(stored_->Clone(), spec_.writer, context_.pool);
  upkeep_.emplace(*writer_, context_.upkeep_pool);
  return *writer_;
}

Upkeep& GrowingTable::upkeep() {
  writer();
  return *upkeep_;
}

bool GrowingTable::Holds(const Schema& wanted) const {
  if (table() == nullptr) return false;
  if (wanted.fields == columns_->fields) return true;
  const Type theirs = Type::Struct(wanted.fields);
  const Type ours = Type::Struct(columns_->fields);
  return theirs.PromotesTo(ours) && ours.PromotesTo(theirs);
}

// Our own columns come last.
Schema GrowingTable::LayOut(const Schema& wanted) const {
  Schema schema = wanted;
  if (spec_.decode.is_ordered_by_position())
    schema.fields.push_back({kPositionColumn, {TypeKind::kLong}});
  std::ranges::stable_partition(schema.fields, [](const Field& field) {
    return field.name != kShardColumn && field.name != kOpColumn && field.name != kPositionColumn;
  });
  for (const std::string& name : KeyOf(spec_)) {
    schema.key.push_back(schema.Find(name).value());
    schema.fields[schema.key.back()].required = true;
  }
  return schema;
}

void GrowingTable::Create(const Schema& wanted) {
  iceberg::Definition definition = Define(LayOut(wanted), spec_.rules, spec_.partition_by);
  definition.format_version = spec_.writer.format_version;
  SortColumns(definition.schema, spec_.writer.files.sort_by);
  Reopen(iceberg::Table::Create(spec_.catalog, definition));
}

bool GrowingTable::Recast(const Field& wanted) {
  const Schema& schema = writer().table().schema();
  const int column = schema.Find(wanted.name).value();
  const Field& stored = schema.fields[column];
  const Type from = stored.type.Bare();
  const bool is_pinned = std::ranges::any_of(
      spec_.decode.columns.pins | std::views::keys, [&](const std::string& path) {
        return path == wanted.name || (from.is_nested() && path.starts_with(wanted.name + "."));
      });
  const bool is_fixed =
      schema.IsKey(column) || wanted.name == spec_.rules.order_by ||
      std::ranges::contains(writer().table().spec(), stored.id, &iceberg::PartitionField::source);
  spdlog::info("{}: writing the table again, since {} is to be {}", spec_.name, wanted.name,
               wanted.type.ToString());
  const bool respells = is_pinned && spec_.decode.format.is_debezium() &&
                        !wanted.type.is_nested() &&
                        (from.kind == TypeKind::kString || from.kind == TypeKind::kLong);
  const auto cast = [&](const std::shared_ptr<arrow::Array>& cells) {
    if (respells) return Respell(*cells, wanted, spec_.decode.columns);
    // Text that spells a value need not come back as it was spelt.
    return is_pinned && (from.kind == TypeKind::kString || wanted.type.kind == TypeKind::kString)
               ? Convert(cells, from, wanted.type, /*is_key=*/false)
               : ConvertExactly(cells, from, wanted.type);
  };
  const bool fits = !is_fixed && (respells || CanConvert(from, wanted.type, /*is_key=*/false)) &&
                    headwater::Recast(writer(), column, wanted.type, cast);
  if (fits) Reopen(writer().table().Clone());
  return fits;
}

std::optional<std::string> GrowingTable::Grow(const Schema& wanted) {
  const Schema before = table() != nullptr ? *columns_ : Schema();
  if (table() == nullptr) Create(wanted);
  for (const Field& field : wanted.fields) {
    const std::optional<int> known = columns_->Find(field.name);
    if (known && !columns_->fields[*known].type.PromotesTo(field.type) && !Recast(field))
      return field.name;
  }
  if (!Holds(wanted)) {
    ColumnChange change{LayOut(wanted)};
    for (const Field& field : change.columns.fields)
      change.former_names.push_back(table()->schema().Find(field.name) ? field.name : "");
    writer().Edit([&](const iceberg::Table& now) { return ChangeColumns(now, change); });
    Reopen(writer().table().Clone());
  }
  spdlog::info("{}: new columns: {}", spec_.name, Describe(before, *columns_));
  return std::nullopt;
}

ChangeBatch GrowingTable::Conform(ChangeBatch changes, const Schema& schema) const {
  if (schema.fields == columns_->fields) return changes;
  Schema ordered = *columns_;
  if (spec_.decode.is_ordered_by_position())
    ordered.fields.push_back({kPositionColumn, {TypeKind::kLong}});
  ChangeBatch conformed{.ops = std::move(changes.ops)};
  arrow::ArrayVector cells;
  for (const Field& field : ordered.fields) {
    const int from = schema.Find(field.name).value_or(changes.rows->num_columns() - 1);
    if (changes.absent.contains(from))
      conformed.absent[static_cast<int>(cells.size())] = std::move(changes.absent.at(from));
    cells.push_back(field.type.is_nested()
                        ? Convert(changes.rows->column(from), schema.fields[from].type, field.type,
                                  /*is_key=*/false)
                        : changes.rows->column(from));
  }
  conformed.rows = arrow::RecordBatch::Make(ToArrow(ordered), conformed.size(), std::move(cells));
  return conformed;
}

}  // namespace headwater
