# The Rust crate wgpu and its shim, as one static library.
find_package(Threads REQUIRED)
find_program(WEFT_CARGO cargo HINTS ${WEFT_RUST_PREFIX}/bin REQUIRED)
set(WEFT_CARGO_FOLDER ${CMAKE_CURRENT_BINARY_DIR}/cargo CACHE PATH "Where Cargo builds; builds may share it")

set(name ${CMAKE_STATIC_LIBRARY_PREFIX}weft_wgpu${CMAKE_STATIC_LIBRARY_SUFFIX})
set(library ${CMAKE_CURRENT_BINARY_DIR}/${name})
file(GLOB sources CONFIGURE_DEPENDS Cargo.* src/*.rs)
# Cargo looks for rustc on the PATH.
cmake_path(GET WEFT_CARGO PARENT_PATH rust_programs)
add_custom_command(
  OUTPUT ${library}
  COMMAND ${CMAKE_COMMAND} -E env --modify PATH=path_list_prepend:${rust_programs}
          ${WEFT_CARGO} build --release --locked --quiet --target-dir ${WEFT_CARGO_FOLDER}
  COMMAND ${CMAKE_COMMAND} -E copy ${WEFT_CARGO_FOLDER}/release/${name} ${library}
  DEPENDS ${sources}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMENT "Building wgpu"
  VERBATIM)
add_custom_target(weft_wgpu_build DEPENDS ${library})

include(GNUInstallDirs)
add_library(weft_wgpu INTERFACE)
add_dependencies(weft_wgpu weft_wgpu_build)
target_link_libraries(weft_wgpu INTERFACE
  $<BUILD_INTERFACE:${library}> $<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${CMAKE_INSTALL_LIBDIR}/${name}>
  Threads::Threads ${CMAKE_DL_LIBS})
# Most of the crate is for graphics.
target_link_options(weft_wgpu INTERFACE $<$<PLATFORM_ID:Linux>:LINKER:--gc-sections>)
set(WEFT_WGPU_LIBRARY ${library} CACHE INTERNAL "")
