set(common_link_options --no-entry -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=4GB -sSTACK_SIZE=4MB -sINITIAL_HEAP=4MB
                        -sASSERTIONS=0)

# Keeps the C++ library's locales out of the download.
target_compile_definitions(weft_core PUBLIC FMT_USE_LOCALE=0)
# So does compiling this file alone: its JSON library needs them, and the npm package never calls it.
set_source_files_properties(${PROJECT_SOURCE_DIR}/src/assessor/saved_profile.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The only loops over a caller's data. Every engine that has WebGPU has these vectors too.
set_source_files_properties(${PROJECT_SOURCE_DIR}/src/runtime/host/host_kernels.cpp TARGET_DIRECTORY weft_core
                            PROPERTIES COMPILE_OPTIONS "-O2;-msimd128")

# Little of a load's time is spent in these, so they are compiled for the least size.
get_target_property(hot_sources weft_core SOURCES)
set(cold_sources ${hot_sources})
string(JOIN "|" cold_folders
       "/src/(assessor|compiler|inspect|kernels/(attention|matmul|primitives)|onnx|ops|passes/(partition|rewrite))/"
       "/src/runtime/(generation/|host/host_path|memory/|scan|size_solver|state/handles|tuning/|variant.cpp|weights/)"
       "/src/passes/fuse/(interpolations|join_small_groups|match_attention|range_scalars|unpacking)"
       "/src/ir/(build_|linear_attention|recurrent|splice|suppress)")
list(FILTER cold_sources INCLUDE REGEX ${cold_folders})
list(FILTER hot_sources EXCLUDE REGEX ${cold_folders})
add_library(weft_cold OBJECT ${cold_sources})
target_compile_options(weft_cold PRIVATE -Oz)
target_compile_definitions(weft_cold PRIVATE FMT_USE_LOCALE=0 WEFT_VERSION="${PROJECT_VERSION}")
target_include_directories(weft_cold PRIVATE ../../src)
target_link_libraries(weft_cold PRIVATE weft_fmt weft_json)
set_target_properties(weft_cold PROPERTIES UNITY_BUILD_UNIQUE_ID kOperators)
set_target_properties(weft_core PROPERTIES SOURCES "${hot_sources};$<TARGET_OBJECTS:weft_cold>")

add_library(weft_js_host OBJECT abi.cpp js_device.cpp js_files.cpp js_ranges.cpp)
target_include_directories(weft_js_host PUBLIC .. ../../include)
target_link_libraries(weft_js_host PUBLIC weft_core)

file(GLOB c_sources CONFIGURE_DEPENDS ../c/*.cpp)
add_library(weft_c STATIC ${c_sources})
target_include_directories(weft_c PRIVATE .. ../../include)
target_compile_options(weft_c PRIVATE -Oz)
target_link_libraries(weft_c PUBLIC weft_core)

# The functions of weft/weft_c.h that js/src/core/exports.ts lists.
set(c_exports assess assess_for_profile call_abort call_fetch call_fix_dimension call_free call_hint call_keep_on_gpu
              call_set device_free feeds_free feeds_new generation_add_prompt generation_free generation_new
              generation_next generation_reused_tokens generation_set model_free session_can_improve session_free session_improve
              session_load session_new session_run session_tune tensor_download tensor_free)
list(TRANSFORM c_exports PREPEND _weft_)
list(JOIN c_exports , c_exports)

# The npm package instantiates this itself, without Emscripten's JavaScript.
add_executable(weft_wasm calls.cpp feeds.cpp js_block.cpp js_caller.cpp json.cpp)
target_link_libraries(weft_wasm PRIVATE weft_js_host weft_c)
target_link_options(weft_wasm PRIVATE ${common_link_options} -sSTANDALONE_WASM -sFILESYSTEM=0 -Oz -Wno-version-check
                    -sEXPORTED_FUNCTIONS=${c_exports} --profiling-funcs)
# In the order of their names, the instances of a template lie together, and compress better.
add_custom_command(
  TARGET weft_wasm POST_BUILD
  COMMAND $ENV{EM_BINARYEN_ROOT}/bin/wasm-opt $<TARGET_FILE:weft_wasm> -o $<TARGET_FILE:weft_wasm>
          --enable-bulk-memory --enable-exception-handling --enable-multivalue --enable-nontrapping-float-to-int
          --enable-reference-types --enable-simd -Oz --reorder-functions-by-name --strip-debug
  VERBATIM)
set_target_properties(weft_wasm PROPERTIES OUTPUT_NAME weft SUFFIX .wasm)

# `weft --host node`. At -O1 Emscripten links quickly and keeps the imports' names; it knows none of ours, hence the
# undefined symbols.
add_executable(weft_cli_wasm cli_host.cpp)
target_link_libraries(weft_cli_wasm PRIVATE weft_js_host weft_cli weft_c)
target_link_options(weft_cli_wasm PRIVATE ${common_link_options} -O1 -sENVIRONMENT=node -sNODERAWFS -sEXPORT_ES6
                    -sEXPORTED_FUNCTIONS=_weft_device_free
                    -sEXPORTED_RUNTIME_METHODS=ENV,FS -sERROR_ON_UNDEFINED_SYMBOLS=0 -sWARN_ON_UNDEFINED_SYMBOLS=0
                    -Wno-version-check)
set_target_properties(weft_cli_wasm PROPERTIES OUTPUT_NAME weft-cli SUFFIX .mjs)
