# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
find_package(ZLIB REQUIRED)

add_core(rxe_core drivers/infiniband/sw/rxe)

file(GLOB sources CONFIGURE_DEPENDS fake/*.cpp)
add_library(rxe_fake STATIC ${sources})
target_link_libraries(rxe_fake rxe_core ZLIB::ZLIB)
# The core calls its host in turn.
target_link_libraries(rxe_core INTERFACE rxe_fake)

file(GLOB sources CONFIGURE_DEPENDS sim/*.cpp)
list(FILTER sources EXCLUDE REGEX /main.cpp$)
add_library(rxe_simulator STATIC ${sources})
target_link_libraries(rxe_simulator rxe_fake)

add_executable(rxe_sim sim/main.cpp)
target_link_libraries(rxe_sim rxe_simulator kxx_host)

add_suite(rxe_test rxe_simulator)
target_sources(rxe_test PRIVATE fixture.cpp)
# Optimising GoogleTest's macros takes longer than running them.
target_compile_options(rxe_test PRIVATE -O0)

set(ROCE_FRAMES ${TOP}/../shared/roce-frames.txt CACHE FILEPATH
    "Ethernet frames in hex, one a line, to check ICRCs against")
target_compile_definitions(rxe_test PRIVATE ROCE_FRAMES="${ROCE_FRAMES}")
