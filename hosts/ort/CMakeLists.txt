# An execution provider for ONNX Runtime. It needs that project's headers, and links nothing of it.
set(ort_header onnxruntime_ep_c_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session)
find_path(WEFT_ORT_INCLUDE_DIR ${ort_header})
if(NOT WEFT_ORT_INCLUDE_DIR AND WEFT_RUN_SETUP)
  weft_set_up(ort-headers)
  find_path(WEFT_ORT_INCLUDE_DIR ${ort_header} HINTS ${environment}/ort-headers/include REQUIRED)
endif()

add_library(weft_ort_plugin MODULE device_memory.cpp model_writer.cpp provider.cpp region_session.cpp regions.cpp)
target_include_directories(weft_ort_plugin SYSTEM PRIVATE ${WEFT_ORT_INCLUDE_DIR})
target_compile_definitions(weft_ort_plugin PRIVATE ORT_API_MANUAL_INIT WEFT_VERSION="${PROJECT_VERSION}")
target_link_libraries(weft_ort_plugin PRIVATE weft_api weft_native)
# It stays loaded, since a driver's threads outlive its sessions.
target_link_options(weft_ort_plugin PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
set_target_properties(weft_ort_plugin PROPERTIES CXX_VISIBILITY_PRESET hidden)
if(NOT SKBUILD)
  install(TARGETS weft_ort_plugin)
endif()
