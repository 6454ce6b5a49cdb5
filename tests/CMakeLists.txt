# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
cmake_minimum_required(VERSION 3.25)
project(rxepp_host_tests CXX)

option(SANITIZE "Build with ASan and UBSan" ON)
option(COVERAGE "Count the lines of the cores that run" OFF)
option(FUZZ "Build the fuzzers with libFuzzer; needs clang" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
cmake_path(GET CMAKE_CURRENT_SOURCE_DIR PARENT_PATH TOP)

add_compile_options($<IF:$<BOOL:${COVERAGE}>,-O0,-O1> -g1 -Wall -Wextra -Werror -Wno-missing-field-initializers)
if(SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()
include_directories(${TOP}/include ${CMAKE_CURRENT_SOURCE_DIR})

find_package(GTest REQUIRED)
include(GoogleTest)
enable_testing()

add_library(kxx_host OBJECT support/kxx_host.cpp)
add_library(test_main OBJECT support/main.cpp)

# A module's C++ core: each file alone, and as freestanding as in the kernel.
function(add_core name directory)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${TOP}/${directory}/*.cpp)
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${TOP}/${directory})
  target_compile_options(${name} PRIVATE -nostdinc -fno-exceptions -fno-rtti)
  if(COVERAGE)
    target_compile_options(${name} PRIVATE --coverage)
    target_link_options(${name} INTERFACE --coverage)
  else()
    target_compile_options(${name} PRIVATE -O2)
  endif()
  if(FUZZ)
    target_compile_options(${name} PRIVATE -fsanitize=fuzzer-no-link)
  endif()
endfunction()

# One executable from every *_test.cpp of the current folder.
function(add_suite name)
  file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
  add_executable(${name} ${sources})
  target_link_libraries(${name} ${ARGN} kxx_host test_main GTest::gtest)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
