include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/weft)
set(version_file ${PROJECT_BINARY_DIR}/weft-config-version.cmake)
write_basic_package_version_file(${version_file} COMPATIBILITY SameMajorVersion)

install(TARGETS weft weft-fetch)
install(TARGETS weft_api weft_native weft_core weft_wgpu EXPORT weft-targets FILE_SET HEADERS)
install(FILES ${WEFT_WGPU_LIBRARY} TYPE LIB)
install(EXPORT weft-targets NAMESPACE weft:: DESTINATION ${package_folder})
install(FILES cmake/weft-config.cmake ${version_file} DESTINATION ${package_folder})
