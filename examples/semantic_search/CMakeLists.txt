# Builds inside Weft's tree, or by itself against an installed Weft.
cmake_minimum_required(VERSION 3.25)
project(semantic_search LANGUAGES CXX)

if(NOT TARGET weft::weft)
  find_package(weft REQUIRED)
endif()

add_executable(semantic_search main.cpp wordpiece.cpp)
target_link_libraries(semantic_search PRIVATE weft::weft)
