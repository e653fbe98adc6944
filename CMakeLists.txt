cmake_minimum_required(VERSION 3.25)
project(weft VERSION 0.1.0 LANGUAGES CXX)

option(WEFT_BUILD_TESTS "Build the unit tests" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_SANITIZE "Build with ASan and UBSan, and add the fuzzers; needs Clang" OFF)
option(WEFT_BUILD_ORT_PLUGIN "Build the execution provider for ONNX Runtime" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

if(MSVC)
  add_compile_options(/utf-8)
else()
  add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
endif()
# GCC takes each file of a batch for a header, and warns about its coroutines' local types.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
if(EMSCRIPTEN)
  # Type information would add 10 kB to the download, mostly the names of lambdas.
  add_compile_options(-fwasm-exceptions -fno-rtti)
  add_link_options(-fwasm-exceptions)
else()
  # The libraries also go into the Python module and the plugin.
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  if(NOT MSVC)
    add_compile_options(-fno-semantic-interposition)
  endif()
endif()
# The GPU does the heavy work, so without a build type we favour quick builds and small wasm.
if(NOT CMAKE_BUILD_TYPE AND NOT MSVC)
  add_compile_options($<IF:$<BOOL:${EMSCRIPTEN}>,-Os,-O1>)
endif()
if(WEFT_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all -gline-tables-only
                      -fsanitize-address-outline-instrumentation -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
  # Clang warns about the stable_sort of GCC 12's library.
  add_compile_options(-Wno-deprecated-declarations)
endif()

include(cmake/dependencies.cmake)

file(GLOB_RECURSE wgsl_files CONFIGURE_DEPENDS src/*.wgsl)
set(embedded_wgsl ${PROJECT_BINARY_DIR}/generated/wgsl_files.cpp)
add_custom_command(
  OUTPUT ${embedded_wgsl}
  COMMAND ${CMAKE_COMMAND} "-DFILES=${wgsl_files}" -DOUTPUT=${embedded_wgsl} -P ${PROJECT_SOURCE_DIR}/cmake/embed_wgsl.cmake
  DEPENDS ${wgsl_files} cmake/embed_wgsl.cmake
  COMMENT "Embedding WGSL"
  VERBATIM)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.cpp)
add_library(weft_core STATIC ${core_sources} ${embedded_wgsl})
target_include_directories(weft_core PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
target_link_libraries(weft_core PUBLIC $<BUILD_INTERFACE:weft_fmt> PRIVATE $<BUILD_INTERFACE:weft_json>)
target_compile_definitions(weft_core PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
# Every family of operators has a table of this name; a unity build gives each file's a name of its own.
set_target_properties(weft_core PROPERTIES UNITY_BUILD_UNIQUE_ID kOperators)
# It holds fmt's own code, which must come before any use of it.
set_source_files_properties(src/base/text.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(cli)
endif()

if(EMSCRIPTEN)
  add_subdirectory(hosts/wasm)
else()
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  add_subdirectory(hosts/native)
  if(WEFT_BUILD_ORT_PLUGIN)
    add_subdirectory(hosts/ort)
  endif()
  if(SKBUILD)
    add_subdirectory(hosts/python)
  elseif(PROJECT_IS_TOP_LEVEL)
    add_subdirectory(examples/semantic_search EXCLUDE_FROM_ALL)
    include(cmake/install.cmake)
  endif()
  if(WEFT_BUILD_TESTS)
    add_subdirectory(tests)
  endif()
endif()
