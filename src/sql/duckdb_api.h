#pragma once

// The part of DuckDB's stable C API that we call. Its package ships the library without a header.

#include <arrow/c/abi.h>

#include <cstdint>
#include <string>
#include <utility>

namespace headwater::duck {

struct Database;
struct Config;
struct Connection;
struct Prepared;
struct LogicalType;
struct Chunk;
struct Vector;
struct ErrorData;
struct ArrowOptions;
struct ConvertedSchema;
struct TableFunction;
struct ScalarFunction;
struct BindInfo;
struct InitInfo;
struct FunctionInfo;

// Six words that only DuckDB reads. Zeroed, it is safe to destroy.
struct Result {
  uint64_t opaque[6];
};

// Two words that only DuckDB reads.
struct String {
  uint64_t opaque[2];
};

enum class State : uint32_t { kSuccess, kError };

enum class TypeId : uint32_t {
  kBoolean = 1,
  kTinyint = 2,
  kSmallint = 3,
  kInteger = 4,
  kBigint = 5,
  kUtinyint = 6,
  kUsmallint = 7,
  kUinteger = 8,
  kUbigint = 9,
  kFloat = 10,
  kDouble = 11,
  kTimestamp = 12,
  kDate = 13,
  kTime = 14,
  kHugeint = 16,
  kVarchar = 17,
  kBlob = 18,
  kDecimal = 19,
  kTimestampS = 20,
  kTimestampMs = 21,
  kEnum = 23,
  kList = 24,
  kStruct = 25,
  kUuid = 27,
  kTimestampTz = 31,
  kArray = 33,
  kNull = 36,
};

enum class ErrorType : uint32_t { kIo = 28, kOutOfMemory = 33 };

using Deleter = void (*)(void*);

extern "C" {

void duckdb_free(void* memory);
uint64_t duckdb_vector_size();

State duckdb_create_config(Config** config);
State duckdb_set_config(Config* config, const char* name, const char* value);
void duckdb_destroy_config(Config** config);
State duckdb_open_ext(const char* path, Database** database, Config* config, char** error);
void duckdb_close(Database** database);
State duckdb_connect(Database* database, Connection** connection);
void duckdb_disconnect(Connection** connection);

State duckdb_prepare(Connection* connection, const char* sql, Prepared** prepared);
const char* duckdb_prepare_error(Prepared* prepared);
State duckdb_execute_prepared_streaming(Prepared* prepared, Result* result);
uint64_t duckdb_prepared_statement_column_count(Prepared* prepared);
char* duckdb_prepared_statement_column_name(Prepared* prepared, uint64_t column);
LogicalType* duckdb_prepared_statement_column_logical_type(Prepared* prepared, uint64_t column);
void duckdb_destroy_prepare(Prepared** prepared);

State duckdb_query(Connection* connection, const char* sql, Result* result);
const char* duckdb_result_error(Result* result);
ErrorType duckdb_result_error_type(Result* result);
uint64_t duckdb_column_count(Result* result);
const char* duckdb_column_name(Result* result, uint64_t column);
LogicalType* duckdb_column_logical_type(Result* result, uint64_t column);
Chunk* duckdb_fetch_chunk(Result result);
void duckdb_destroy_result(Result* result);

LogicalType* duckdb_create_logical_type(TypeId id);
LogicalType* duckdb_create_decimal_type(uint8_t width, uint8_t scale);
LogicalType* duckdb_create_list_type(LogicalType* element);
LogicalType* duckdb_create_struct_type(LogicalType** types, const char** names, uint64_t count);
TypeId duckdb_get_type_id(LogicalType* type);
uint8_t duckdb_decimal_width(LogicalType* type);
uint8_t duckdb_decimal_scale(LogicalType* type);
LogicalType* duckdb_list_type_child_type(LogicalType* type);
LogicalType* duckdb_array_type_child_type(LogicalType* type);
uint64_t duckdb_struct_type_child_count(LogicalType* type);
char* duckdb_struct_type_child_name(LogicalType* type, uint64_t child);
LogicalType* duckdb_struct_type_child_type(LogicalType* type, uint64_t child);
void duckdb_destroy_logical_type(LogicalType** type);

Vector* duckdb_data_chunk_get_vector(Chunk* chunk, uint64_t column);
uint64_t duckdb_data_chunk_get_size(Chunk* chunk);
void duckdb_data_chunk_set_size(Chunk* chunk, uint64_t rows);
void duckdb_destroy_data_chunk(Chunk** chunk);
void duckdb_vector_reference_vector(Vector* to, Vector* from);
Vector* duckdb_struct_vector_get_child(Vector* vector, uint64_t child);
void* duckdb_vector_get_data(Vector* vector);
uint64_t* duckdb_vector_get_validity(Vector* vector);
void duckdb_vector_ensure_validity_writable(Vector* vector);
void duckdb_vector_assign_string_element_len(Vector* vector, uint64_t row, const char* text,
                                             uint64_t size);
bool duckdb_validity_row_is_valid(uint64_t* validity, uint64_t row);
void duckdb_validity_set_row_invalid(uint64_t* validity, uint64_t row);
uint32_t duckdb_string_t_length(String text);
const char* duckdb_string_t_data(String* text);

bool duckdb_error_data_has_error(ErrorData* error);
const char* duckdb_error_data_message(ErrorData* error);
void duckdb_destroy_error_data(ErrorData** error);

ArrowOptions* duckdb_result_get_arrow_options(Result* result);
void duckdb_destroy_arrow_options(ArrowOptions** options);
ErrorData* duckdb_to_arrow_schema(ArrowOptions* options, LogicalType** types, const char** names,
                                  uint64_t count, ArrowSchema* schema);
ErrorData* duckdb_data_chunk_to_arrow(ArrowOptions* options, Chunk* chunk, ArrowArray* array);
ErrorData* duckdb_schema_from_arrow(Connection* connection, ArrowSchema* schema,
                                    ConvertedSchema** converted);
ErrorData* duckdb_data_chunk_from_arrow(Connection* connection, ArrowArray* array,
                                        ConvertedSchema* schema, Chunk** chunk);
void duckdb_destroy_arrow_converted_schema(ConvertedSchema** schema);

TableFunction* duckdb_create_table_function();
void duckdb_table_function_set_name(TableFunction* function, const char* name);
void duckdb_table_function_set_extra_info(TableFunction* function, void* info, Deleter deleter);
void duckdb_table_function_set_bind(TableFunction* function, void (*bind)(BindInfo*));
void duckdb_table_function_set_init(TableFunction* function, void (*init)(InitInfo*));
void duckdb_table_function_set_local_init(TableFunction* function, void (*init)(InitInfo*));
void duckdb_table_function_set_function(TableFunction* function,
                                        void (*read)(FunctionInfo*, Chunk*));
void duckdb_table_function_supports_projection_pushdown(TableFunction* function, bool supports);
State duckdb_register_table_function(Connection* connection, TableFunction* function);
void duckdb_destroy_table_function(TableFunction** function);

void* duckdb_bind_get_extra_info(BindInfo* info);
void duckdb_bind_add_result_column(BindInfo* info, const char* name, LogicalType* type);
void duckdb_bind_set_cardinality(BindInfo* info, uint64_t rows, bool exact);

void* duckdb_init_get_extra_info(InitInfo* info);
uint64_t duckdb_init_get_column_count(InitInfo* info);
uint64_t duckdb_init_get_column_index(InitInfo* info, uint64_t position);
void duckdb_init_set_max_threads(InitInfo* info, uint64_t threads);
void duckdb_init_set_init_data(InitInfo* info, void* data, Deleter deleter);

void* duckdb_function_get_extra_info(FunctionInfo* info);
void* duckdb_function_get_init_data(FunctionInfo* info);
void* duckdb_function_get_local_init_data(FunctionInfo* info);
void duckdb_function_set_error(FunctionInfo* info, const char* message);

ScalarFunction* duckdb_create_scalar_function();
void duckdb_scalar_function_set_name(ScalarFunction* function, const char* name);
void duckdb_scalar_function_add_parameter(ScalarFunction* function, LogicalType* type);
void duckdb_scalar_function_set_return_type(ScalarFunction* function, LogicalType* type);
void duckdb_scalar_function_set_extra_info(ScalarFunction* function, void* info, Deleter deleter);
void duckdb_scalar_function_set_function(ScalarFunction* function,
                                         void (*call)(FunctionInfo*, Chunk*, Vector*));
State duckdb_register_scalar_function(Connection* connection, ScalarFunction* function);
void duckdb_destroy_scalar_function(ScalarFunction** function);
void* duckdb_scalar_function_get_extra_info(FunctionInfo* info);
void duckdb_scalar_function_set_error(FunctionInfo* info, const char* message);

}  // extern "C"

// Owns a handle, which may be null.
template <typename T, void (*Destroy)(T**)>
class Owned {
 public:
  Owned() = default;
  explicit Owned(T* handle) : handle_(handle) {}
  Owned(Owned&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Owned& operator=(Owned&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Owned() {
    if (handle_ != nullptr) Destroy(&handle_);
  }

  T* get() const { return handle_; }

  // For a function that returns a new handle through a parameter.
  T** out() {
    *this = Owned();
    return &handle_;
  }

 private:
  T* handle_ = nullptr;
};

using OwnedChunk = Owned<Chunk, duckdb_destroy_data_chunk>;
using OwnedType = Owned<LogicalType, duckdb_destroy_logical_type>;

// Takes a string that DuckDB has allocated.
std::string TakeText(char* text);

// Takes what a conversion to or from Arrow returned, and throws a bug if it failed.
void Converted(ErrorData* outcome);

}  // namespace headwater::duck
