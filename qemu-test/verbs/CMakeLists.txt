# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Built on the host and run in guests, by tests/test_verbs.py.
cmake_minimum_required(VERSION 3.25)
project(rxepp_verbs_test CXX)

set(CMAKE_CXX_STANDARD 20)
find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(verbs_test ${sources})
target_compile_options(verbs_test PRIVATE -Og -Wall -Wextra -Werror -Wno-missing-field-initializers)
target_precompile_headers(verbs_test PRIVATE <gtest/gtest.h>)
target_link_libraries(verbs_test ibverbs GTest::gtest)
