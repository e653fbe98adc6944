# The commands. Each host links them into a program of its own.
weft_header_library(weft_cli11 CLI/CLI.hpp)

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS *.cpp)
add_library(weft_cli STATIC ${cli_sources})
target_include_directories(weft_cli PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(weft_cli PUBLIC weft_core PRIVATE weft_cli11 weft_json)
set_source_files_properties(options.cpp PROPERTIES COMPILE_DEFINITIONS WEFT_VERSION="${PROJECT_VERSION}")
