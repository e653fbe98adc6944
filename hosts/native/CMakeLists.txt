find_library(WEFT_SOFTWARE_DRIVER vulkan_lvp PATHS ${CMAKE_PREFIX_PATH} PATH_SUFFIXES lib NO_DEFAULT_PATH
  DOC "The Vulkan driver to use on a machine that has no other")
add_subdirectory(wgpu)

add_library(weft_native STATIC adapters.cpp device_errors.cpp kept_shaders.cpp local_files.cpp free_memory.cpp
                               records.cpp remote_ranges.cpp wgpu_device.cpp)
target_include_directories(weft_native PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/hosts>)
target_link_libraries(weft_native PUBLIC weft_core PRIVATE weft_wgpu)
# A wheel must not depend on the set-up.
if(WEFT_SOFTWARE_DRIVER AND NOT SKBUILD)
  cmake_path(REPLACE_FILENAME WEFT_SOFTWARE_DRIVER libvulkan.so.1 OUTPUT_VARIABLE loader)
  set_source_files_properties(adapters.cpp PROPERTIES COMPILE_DEFINITIONS
    "WEFT_SOFTWARE_DRIVER=\"${WEFT_SOFTWARE_DRIVER}\";WEFT_VULKAN_LOADER=\"${loader}\"")
endif()

# The C interface, and the C++ API on top of it.
file(GLOB api_sources CONFIGURE_DEPENDS ../c/*.cpp ../cpp/*.cpp)
add_library(weft_api STATIC c_interface.cpp ${api_sources})
add_library(weft::weft ALIAS weft_api)
set_target_properties(weft_api PROPERTIES EXPORT_NAME weft)
target_sources(weft_api PUBLIC FILE_SET HEADERS BASE_DIRS ../../include FILES ../../include/weft/weft.h
                                                                      ../../include/weft/weft_c.h)
target_compile_features(weft_api PUBLIC cxx_std_20)
target_link_libraries(weft_api PRIVATE weft_native $<BUILD_INTERFACE:weft_json>)

if(PROJECT_IS_TOP_LEVEL)
  add_executable(weft main.cpp)
  target_link_libraries(weft PRIVATE weft_cli weft_native)

  find_package(CURL 7.87 REQUIRED)
  add_executable(weft-fetch fetch/address.cpp fetch/cache.cpp fetch/download.cpp fetch/exchange.cpp fetch/main.cpp
                            fetch/patience.cpp fetch/ranges.cpp)
  target_include_directories(weft-fetch PRIVATE .. ../../src)
  target_link_libraries(weft-fetch PRIVATE CURL::libcurl)
endif()
