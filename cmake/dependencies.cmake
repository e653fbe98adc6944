# A project that adds Weft as a subfolder gets Weft's pinned libraries from tools/setup, unless it has its own.
option(WEFT_RUN_SETUP "Install missing libraries in Weft's cache folder" ON)

# Installs a part of tools/setup, and sets `environment` to the folder that holds all parts.
macro(weft_set_up part)
  execute_process(
    COMMAND bash -c "tools/setup ${part} && . tools/env.sh && printf %s \"$WEFT_ENV\""
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    OUTPUT_VARIABLE environment COMMAND_ERROR_IS_FATAL ANY)
endmacro()

if(WEFT_RUN_SETUP AND CMAKE_HOST_UNIX AND NOT CMAKE_CROSSCOMPILING)
  find_path(weft_fmt_INCLUDE_DIR fmt/base.h)
  find_path(weft_json_INCLUDE_DIR nlohmann/json.hpp)
  if(NOT weft_fmt_INCLUDE_DIR OR NOT weft_json_INCLUDE_DIR)
    weft_set_up(native)
    set(WEFT_SETUP_PREFIXES "${environment}/headers;${environment}/native" CACHE INTERNAL "")
  endif()
  weft_set_up(rust)
  set(WEFT_RUST_PREFIX ${environment}/rust)
  list(APPEND CMAKE_PREFIX_PATH ${WEFT_SETUP_PREFIXES})
endif()

# Defines a target for a header-only library. Emscripten would look only in its own sysroot.
function(weft_header_library target header)
  find_path(${target}_INCLUDE_DIR ${header} REQUIRED NO_CMAKE_FIND_ROOT_PATH)
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${${target}_INCLUDE_DIR})
endfunction()
weft_header_library(weft_fmt fmt/base.h)
weft_header_library(weft_json nlohmann/json.hpp)
# Errors then name the key whose value is wrong.
target_compile_definitions(weft_json INTERFACE JSON_DIAGNOSTICS=1)
