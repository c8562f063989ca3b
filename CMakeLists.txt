cmake_minimum_required(VERSION 3.28)
project(headwater VERSION 0.1.0 LANGUAGES CXX)

set(HEADWATER_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_LINKER_TYPE MOLD)
set(CMAKE_BUILD_RPATH "${CMAKE_PREFIX_PATH}/lib" "${CMAKE_PREFIX_PATH}/lib/mariadb")
set(CMAKE_CXX_COMPILER_LAUNCHER
    ccache base_dir=${PROJECT_SOURCE_DIR} hash_dir=false sloppiness=pch_defines,time_macros)

find_package(Arrow REQUIRED)
find_package(ArrowCompute REQUIRED)
find_package(Parquet REQUIRED)
find_package(GTest REQUIRED)
find_package(Threads REQUIRED)

# Every file compiles with the same flags, so that all share one precompiled header.
add_compile_options(-O2 -g1 -fno-semantic-interposition -Wall -Wextra -Werror
                    -Wno-missing-field-initializers)
add_compile_definitions(NDEBUG SPDLOG_COMPILED_LIB SPDLOG_SHARED_LIB SPDLOG_FMT_EXTERNAL FMT_SHARED)
include_directories(src)
include_directories(SYSTEM "${CMAKE_PREFIX_PATH}/include")
link_directories("${CMAKE_PREFIX_PATH}/lib" "${CMAKE_PREFIX_PATH}/lib/mariadb")
if(HEADWATER_SANITIZE)
  add_compile_options(-Og -fsanitize=${HEADWATER_SANITIZE} -fno-sanitize-recover=all -Wno-error)
  add_link_options(-fsanitize=${HEADWATER_SANITIZE})
  # xxHash forces inlining through function pointers, which -Og does not do.
  set_property(SOURCE src/table/index_run.cc src/table/key_hash.cc
               PROPERTY COMPILE_DEFINITIONS XXH_NO_INLINE_HINTS=1)
endif()

file(CONFIGURE OUTPUT precompiled.cc CONTENT "")
add_library(precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cc)
target_precompile_headers(precompiled PRIVATE
  <algorithm> <chrono> <filesystem> <format> <functional> <map> <ranges> <thread>
  <arrow/api.h> <nlohmann/json.hpp> <spdlog/spdlog.h> <base/format_once.h>)

# Tests compile in half the time with -Og, which takes a header of its own.
add_library(precompiled_for_tests OBJECT ${PROJECT_BINARY_DIR}/precompiled.cc)
target_compile_options(precompiled_for_tests PRIVATE -Og)
get_target_property(headers precompiled PRECOMPILE_HEADERS)
target_precompile_headers(precompiled_for_tests PRIVATE ${headers} <gmock/gmock.h>)

set(base_libraries Arrow::arrow_shared spdlog fmt Threads::Threads)
set(model_libraries ArrowCompute::arrow_compute_shared xxhash)
set(store_libraries aws-cpp-sdk-s3 aws-cpp-sdk-core aws-crt-cpp xxhash)
set(codec_libraries Parquet::parquet_shared simdjson z)
set(client_libraries curl pq mariadb rdkafka hiredis ssl crypto simdjson)
set(iceberg_libraries roaring)
set(source_libraries zstd aws-checksums)
set(sql_libraries duckdb)
set(pipeline_libraries yaml-cpp crypto)

# One library for each folder of src/, and one test program for the *_test.cc files in it.
enable_testing()
file(STRINGS src/layers.txt layers REGEX "^[a-z]+:")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/layers.txt)
foreach(layer IN LISTS layers)
  string(REGEX MATCHALL "[a-z]+" uses "${layer}")
  list(POP_FRONT uses name)
  list(TRANSFORM uses PREPEND headwater_)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${name}/*.cc)
  set(tests ${sources})
  list(FILTER tests INCLUDE REGEX "_test\\.cc$")
  list(FILTER sources EXCLUDE REGEX "(_test|/main)\\.cc$")
  if(sources)
    add_library(headwater_${name} STATIC ${sources})
    target_precompile_headers(headwater_${name} REUSE_FROM precompiled)
    target_link_libraries(headwater_${name} PUBLIC ${uses} ${${name}_libraries})
  else()
    add_library(headwater_${name} INTERFACE)
    target_link_libraries(headwater_${name} INTERFACE ${uses})
  endif()
  if(tests)
    add_executable(${name}_test ${tests})
    # The precompiled header wants -fPIC, where CMake would give a program -fPIE.
    set_target_properties(${name}_test PROPERTIES POSITION_INDEPENDENT_CODE OFF)
    target_compile_options(${name}_test PRIVATE -fPIC -Og)
    target_precompile_headers(${name}_test REUSE_FROM precompiled_for_tests)
    target_link_libraries(${name}_test headwater_${name} gmock gtest gtest_main)
    gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
  endif()
endforeach()

add_executable(headwater src/app/main.cc)
target_compile_options(headwater PRIVATE -Og)  # It only reads the command line.
target_compile_definitions(headwater PRIVATE HEADWATER_VERSION="${PROJECT_VERSION}")
target_link_libraries(headwater headwater_app)

foreach(name table_bench churn_bench)
  add_executable(${name} bench/${name}.cc)
  target_link_libraries(${name} headwater_table)
endforeach()
target_sources(churn_bench PRIVATE bench/blocks.cc bench/wide.cc)
foreach(name kafka_discard mysql_discard)
  add_executable(${name} bench/${name}.cc)
  target_link_libraries(${name} headwater_client)
endforeach()

# Only a build for libFuzzer can link them. Any other compiles them, so that they keep up.
add_custom_target(fuzzers)
foreach(name avro binlog copy envelope json pgoutput records yson)
  if(HEADWATER_SANITIZE MATCHES fuzzer)
    add_executable(fuzz_${name} fuzz/${name}.cc fuzz/entry.cc)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${name} OBJECT fuzz/${name}.cc)
    target_precompile_headers(fuzz_${name} REUSE_FROM precompiled)
  endif()
  target_link_libraries(fuzz_${name} headwater_source)
  add_dependencies(fuzzers fuzz_${name})
endforeach()
