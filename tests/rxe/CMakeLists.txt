# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
find_package(ZLIB REQUIRED)

add_core(rxe_core drivers/infiniband/sw/rxe)

file(GLOB sources CONFIGURE_DEPENDS fake/*.cpp)
add_library(rxe_fake STATIC ${sources})
target_link_libraries(rxe_fake rxe_core ZLIB::ZLIB)

add_suite(rxe_test rxe_fake rxe_core)
# Optimising GoogleTest's macros takes longer than running them.
target_compile_options(rxe_test PRIVATE -O0)
target_precompile_headers(rxe_test PRIVATE <gtest/gtest.h>)

set(ROCE_FRAMES ${TOP}/../shared/roce-frames.txt CACHE FILEPATH
    "Ethernet frames in hex, one a line, to check ICRCs against")
target_compile_definitions(rxe_test PRIVATE ROCE_FRAMES="${ROCE_FRAMES}")
