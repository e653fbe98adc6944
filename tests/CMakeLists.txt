find_package(GTest CONFIG REQUIRED)

add_library(weft_test_base INTERFACE)
target_include_directories(weft_test_base INTERFACE .)
target_link_libraries(weft_test_base INTERFACE weft_native GTest::gtest)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(weft_test_support OBJECT ${support_sources})
target_link_libraries(weft_test_support PUBLIC weft_test_base)

# weft_tests holds every test; weft_tests_NAME holds only tests/unit/NAME/, and is quicker to build.
file(GLOB top_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(weft_tests ${top_sources})
target_link_libraries(weft_tests PRIVATE weft_test_support)

file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} unit/*.cpp)
foreach(source IN LISTS unit_sources)
  if(NOT source MATCHES "^unit/([^/]+)/")
    continue()
  endif()
  set(group weft_tests_${CMAKE_MATCH_1})
  if(NOT TARGET ${group})
    add_library(${group}_objects OBJECT)
    target_link_libraries(${group}_objects PRIVATE weft_test_base)
    add_executable(${group} EXCLUDE_FROM_ALL)
    target_link_libraries(${group} PRIVATE ${group}_objects weft_test_support)
    target_link_libraries(weft_tests PRIVATE ${group}_objects)
  endif()
  target_sources(${group}_objects PRIVATE ${source})
endforeach()

target_link_libraries(weft_tests_api_objects PRIVATE weft_api)
target_link_libraries(weft_tests_cli_objects PRIVATE weft_cli)
