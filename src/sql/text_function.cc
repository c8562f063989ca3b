#include "sql/text_function.h"

#include <ranges>

#include "base/error.h"
#include "sql/text_row.h"
#include "sql/types.h"

namespace headwater {
namespace {

using namespace duck;

struct Registered {
  TextFunction function;
  ScanFailure* failure;
};

// Nothing for a row that has a null.
std::vector<std::optional<std::string>> ReadRows(Chunk* input, size_t columns) {
  std::vector<std::optional<std::string>> rows(duckdb_data_chunk_get_size(input), std::string());
  for (size_t column = 0; column < columns; ++column) {
    Vector* const vector = duckdb_data_chunk_get_vector(input, column);
    auto* const cells = static_cast<String*>(duckdb_vector_get_data(vector));
    uint64_t* const validity = duckdb_vector_get_validity(vector);
    for (const auto& [at, row] : std::views::enumerate(rows)) {
      if (!duckdb_validity_row_is_valid(validity, at)) row.reset();
      if (!row) continue;
      AppendTextCell(
          std::string_view(duckdb_string_t_data(&cells[at]), duckdb_string_t_length(cells[at])),
          *row);
    }
  }
  return rows;
}

void SetNull(Vector* vector, size_t row) {
  duckdb_vector_ensure_validity_writable(vector);
  duckdb_validity_set_row_invalid(duckdb_vector_get_validity(vector), row);
}

void Fill(const TextFunction& function, Chunk* input, Vector* output) {
  std::vector<std::optional<std::string>> rows = ReadRows(input, function.parameters);
  std::vector<std::string> arguments;
  arguments.reserve(rows.size());
  for (std::optional<std::string>& row : rows) {
    if (row) arguments.push_back(*std::move(row));
  }
  const auto results = function.call ? function.call(arguments)
                                     : std::vector<std::optional<std::string>>(arguments.size());
  std::vector<Vector*> fields(function.fields.size());
  for (const auto& [at, field] : std::views::enumerate(fields))
    field = duckdb_struct_vector_get_child(output, at);
  for (size_t row = 0, next = 0; row < rows.size(); ++row) {
    std::string_view rest = rows[row] ? TextCell(results[next++]).value_or("") : "";
    if (rest.empty()) SetNull(output, row);
    for (Vector* const field : fields) {
      if (const TextCell cell = rest.empty() ? std::nullopt : TakeTextCell(rest)) {
        duckdb_vector_assign_string_element_len(field, row, cell->data(), cell->size());
      } else {
        SetNull(field, row);
      }
    }
  }
}

void Call(FunctionInfo* info, Chunk* input, Vector* output) {
  const auto& registered = *static_cast<Registered*>(duckdb_scalar_function_get_extra_info(info));
  try {
    Fill(registered.function, input, output);
  } catch (const std::exception& error) {
    registered.failure->Capture();
    duckdb_scalar_function_set_error(info, error.what());
  }
}

}  // namespace

void RegisterTextFunction(Connection* connection, TextFunction function, ScanFailure& failure) {
  const Owned<ScalarFunction, duckdb_destroy_scalar_function> made(duckdb_create_scalar_function());
  const OwnedType text = ToDuckDb({TypeKind::kString});
  duckdb_scalar_function_set_name(made.get(), function.name.c_str());
  for (size_t parameter = 0; parameter < function.parameters; ++parameter)
    duckdb_scalar_function_add_parameter(made.get(), text.get());
  std::vector<Field> fields;
  fields.reserve(function.fields.size());
  for (const std::string& name : function.fields) fields.push_back({name, {TypeKind::kString}});
  duckdb_scalar_function_set_return_type(made.get(), ToDuckDb(Type::Struct(fields)).get());
  duckdb_scalar_function_set_extra_info(made.get(), new Registered{std::move(function), &failure},
                                        [](void* info) { delete static_cast<Registered*>(info); });
  duckdb_scalar_function_set_function(made.get(), Call);
  Assert(duckdb_register_scalar_function(connection, made.get()) == State::kSuccess,
         "DuckDB takes the function");
}

}  // namespace headwater
