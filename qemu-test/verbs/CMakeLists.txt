# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Built by the system tests, and run in guests.
cmake_minimum_required(VERSION 3.25)
project(rxepp_verbs_test CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY bin)
add_compile_options(-Og -Wall -Wextra -Werror -Wno-missing-field-initializers -Wno-missing-braces)
find_package(GTest REQUIRED)

set(rxe ../../drivers/infiniband/sw/rxe)
add_executable(ceilings ceilings.cpp ${rxe}/wire/crc.cpp)
target_include_directories(ceilings PRIVATE ${rxe} ../../include ../../tests)
target_compile_options(ceilings PRIVATE -O2 -fno-tree-vectorize) # as in the kernel

add_library(support STATIC main.cpp node.cpp paging.cpp qp.cpp)
target_link_libraries(support ibverbs)
link_libraries(support)

file(GLOB tests CONFIGURE_DEPENDS *_test.cpp)
add_executable(verbs_test fixture.cpp ${tests})
target_link_libraries(verbs_test GTest::gtest)

add_executable(mixed_traffic mixed_traffic.cpp)
add_executable(device_holder device_holder.cpp)
add_executable(mesh mesh.cpp)
add_executable(all_pairs all_pairs.cpp)
add_executable(registration registration.cpp)
add_executable(scale scale.cpp)
add_executable(random_verbs random_verbs.cpp)
set_target_properties(random_verbs PROPERTIES ENABLE_EXPORTS ON) # for its mmap()
add_executable(unreliable_traffic unreliable_traffic.cpp)
add_executable(stream stream.cpp)
target_link_libraries(stream rdmacm)

# It needs rdma-core 45 or later. ibv_wr_flush() is inline, so that release's headers will do.
add_executable(flush EXCLUDE_FROM_ALL flush.cpp)
target_include_directories(flush SYSTEM PRIVATE ${NEW_VERBS_INCLUDE})
