#include "sql/text_function.h"

#include "base/error.h"
#include "sql/types.h"

namespace headwater {
namespace {

using namespace duck;

struct Registered {
  TextFunction function;
  ScanFailure* failure;
};

void Fill(const TextFunction& function, Chunk* input, Vector* output) {
  Vector* const column = duckdb_data_chunk_get_vector(input, 0);
  const std::span cells(static_cast<String*>(duckdb_vector_get_data(column)),
                        duckdb_data_chunk_get_size(input));
  const auto is_set = [validity = duckdb_vector_get_validity(column)](size_t row) {
    return duckdb_validity_row_is_valid(validity, row);
  };
  std::vector<std::string> arguments;
  for (size_t row = 0; row < cells.size(); ++row) {
    if (is_set(row))
      arguments.emplace_back(duckdb_string_t_data(&cells[row]), duckdb_string_t_length(cells[row]));
  }
  const auto results = function.call ? function.call(arguments)
                                     : std::vector<std::optional<std::string>>(arguments.size());
  duckdb_vector_ensure_validity_writable(output);
  for (size_t row = 0, next = 0; row < cells.size(); ++row) {
    if (const auto* const result = is_set(row) ? &results[next++] : nullptr; result && *result) {
      duckdb_vector_assign_string_element_len(output, row, (*result)->data(), (*result)->size());
    } else {
      duckdb_validity_set_row_invalid(duckdb_vector_get_validity(output), row);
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
  duckdb_scalar_function_add_parameter(made.get(), text.get());
  duckdb_scalar_function_set_return_type(made.get(), text.get());
  duckdb_scalar_function_set_extra_info(made.get(), new Registered{std::move(function), &failure},
                                        [](void* info) { delete static_cast<Registered*>(info); });
  duckdb_scalar_function_set_function(made.get(), Call);
  Assert(duckdb_register_scalar_function(connection, made.get()) == State::kSuccess,
         "DuckDB takes the function");
}

}  // namespace headwater
