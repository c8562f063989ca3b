#include "sql/scan_function.h"

#include <arrow/api.h>
#include <arrow/c/bridge.h>
#include <arrow/c/helpers.h>

#include <algorithm>
#include <atomic>
#include <format>
#include <set>
#include <utility>
#include <vector>

#include "base/arrow_status.h"
#include "base/error.h"
#include "sql/types.h"

namespace headwater {
namespace {

using namespace duck;

struct Function {
  Connection* connection;
  TableScan scan;
  ScanFailure* failure;
};

// One reading of a table, which its threads share. Each begins parts of its own while any are left,
// and then helps with the others', since DuckDB has a thread that is done wait by spinning.
struct Reading {
  struct Part {
    std::mutex mutex;
    TableScan::NextBatch next;
    bool has_ended = false;
  };

  std::vector<Part> parts;
  std::vector<int> columns;
  std::atomic<size_t> next_part = 0;
};

// One thread's place in a reading.
struct Cursor {
  Owned<ConvertedSchema, duckdb_destroy_arrow_converted_schema> schema;
  std::optional<size_t> part;
  size_t helped = 0;  // How many of the parts.
  std::shared_ptr<arrow::RecordBatch> batch;
  int64_t offset = 0;
  OwnedChunk chunk;  // Holds the memory that DuckDB's vectors point to, until it asks for more.
};

template <typename T>
void Delete(void* object) {
  delete static_cast<T*>(object);
}

// Marks UUIDs, which DuckDB would otherwise take for blobs.
std::shared_ptr<arrow::Field> MarkedField(const std::string& name, const Type& type) {
  if (type.kind == TypeKind::kList) {
    return arrow::field(name, arrow::list(MarkedField("element", type.element())));
  }
  if (type.kind == TypeKind::kStruct) {
    arrow::FieldVector fields;
    for (const Field& field : type.children) fields.push_back(MarkedField(field.name, field.type));
    return arrow::field(name, arrow::struct_(fields));
  }
  if (type.kind != TypeKind::kUuid) return arrow::field(name, ToArrow(type));
  return arrow::field(
      name, ToArrow(type),
      arrow::key_value_metadata({"ARROW:extension:name", "ARROW:extension:metadata"},
                                {"arrow.uuid", ""}));
}

void ConvertSchema(const Function& function, const Reading& reading, Cursor& cursor) {
  arrow::FieldVector fields;
  fields.reserve(reading.columns.size());
  for (const int column : reading.columns) {
    fields.push_back(
        MarkedField(std::to_string(fields.size()), function.scan.schema.fields.at(column).type));
  }
  ArrowSchema exported;
  Ok(arrow::ExportSchema(arrow::Schema(std::move(fields)), &exported));
  ErrorData* outcome =
      duckdb_schema_from_arrow(function.connection, &exported, cursor.schema.out());
  ArrowSchemaRelease(&exported);
  Converted(outcome);
}

std::shared_ptr<arrow::RecordBatch> NextOf(const TableScan& scan, Reading& reading, size_t number) {
  Reading::Part& part = reading.parts[number];
  const std::scoped_lock lock(part.mutex);
  // It also ends by throwing.
  if (std::exchange(part.has_ended, true)) return nullptr;
  if (!part.next) part.next = scan.open(number, reading.columns);
  auto batch = part.next();
  part.has_ended = !batch;
  if (!batch) part.next = nullptr;
  return batch;
}

// Moves to a batch that has rows left.
bool Advance(const TableScan& scan, Reading& reading, Cursor& cursor) {
  while (!cursor.batch || cursor.offset == cursor.batch->num_rows()) {
    if (!cursor.part) cursor.part = reading.next_part++;
    if (*cursor.part >= scan.parts) cursor.part = cursor.helped++;
    if (*cursor.part >= scan.parts) return false;
    cursor.batch = NextOf(scan, reading, *cursor.part);
    cursor.offset = 0;
    if (!cursor.batch) cursor.part.reset();
  }
  return true;
}

void Fill(const Function& function, Reading& reading, Cursor& cursor, Chunk* output) {
  if (!Advance(function.scan, reading, cursor)) return;
  if (cursor.schema.get() == nullptr) ConvertSchema(function, reading, cursor);
  const auto rows = cursor.batch->Slice(cursor.offset, duckdb_vector_size());
  cursor.offset += rows->num_rows();

  ArrowArray exported;
  Ok(arrow::ExportRecordBatch(*rows, &exported));
  Converted(duckdb_data_chunk_from_arrow(function.connection, &exported, cursor.schema.get(),
                                         cursor.chunk.out()));
  for (size_t at = 0; at < reading.columns.size(); ++at) {
    duckdb_vector_reference_vector(duckdb_data_chunk_get_vector(output, at),
                                   duckdb_data_chunk_get_vector(cursor.chunk.get(), at));
  }
  duckdb_data_chunk_set_size(output, rows->num_rows());
}

void Bind(BindInfo* info) {
  const TableScan& scan = static_cast<Function*>(duckdb_bind_get_extra_info(info))->scan;
  std::set<std::string> taken;
  for (const Field& field : scan.schema.fields) {
    std::string name = field.name;
    for (int suffix = 1; !taken.insert(FoldCase(name)).second; ++suffix) {
      name = std::format("{}_{}", field.name, suffix);
    }
    duckdb_bind_add_result_column(info, name.c_str(), ToDuckDb(field.type).get());
  }
  if (scan.rows) duckdb_bind_set_cardinality(info, *scan.rows, /*exact=*/false);
}

void StartReading(InitInfo* info) {
  const TableScan& scan = static_cast<Function*>(duckdb_init_get_extra_info(info))->scan;
  auto reading = std::make_unique<Reading>(std::vector<Reading::Part>(scan.parts));
  for (uint64_t at = 0; at < duckdb_init_get_column_count(info); ++at) {
    reading->columns.push_back(static_cast<int>(duckdb_init_get_column_index(info, at)));
  }
  duckdb_init_set_max_threads(info, std::max<size_t>(scan.parts, 1));
  duckdb_init_set_init_data(info, reading.release(), Delete<Reading>);
}

void StartCursor(InitInfo* info) { duckdb_init_set_init_data(info, new Cursor, Delete<Cursor>); }

void Read(FunctionInfo* info, Chunk* output) {
  const auto& function = *static_cast<Function*>(duckdb_function_get_extra_info(info));
  try {
    Fill(function, *static_cast<Reading*>(duckdb_function_get_init_data(info)),
         *static_cast<Cursor*>(duckdb_function_get_local_init_data(info)), output);
  } catch (const std::exception& error) {
    function.failure->Capture();
    duckdb_function_set_error(info, error.what());
  }
}

}  // namespace

void ScanFailure::Capture() {
  const std::scoped_lock lock(mutex_);
  if (!exception_) exception_ = std::current_exception();
}

void ScanFailure::Rethrow() {
  const std::scoped_lock lock(mutex_);
  if (exception_) std::rethrow_exception(std::exchange(exception_, nullptr));
}

void RegisterScanFunction(Connection* connection, const std::string& name, TableScan scan,
                          ScanFailure& failure) {
  const Owned<TableFunction, duckdb_destroy_table_function> owned(duckdb_create_table_function());
  TableFunction* function = owned.get();
  duckdb_table_function_set_name(function, name.c_str());
  duckdb_table_function_set_extra_info(
      function, new Function{connection, std::move(scan), &failure}, Delete<Function>);
  duckdb_table_function_set_bind(function, Bind);
  duckdb_table_function_set_init(function, StartReading);
  duckdb_table_function_set_local_init(function, StartCursor);
  duckdb_table_function_set_function(function, Read);
  duckdb_table_function_supports_projection_pushdown(function, true);
  Assert(duckdb_register_table_function(connection, function) == State::kSuccess,
         "DuckDB takes the table function");
}

}  // namespace headwater
