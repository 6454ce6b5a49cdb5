# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_core(ipoib_core drivers/infiniband/ulp/ipoib)
# That check needs RTTI, which the core has none of.
target_compile_options(ipoib_core INTERFACE -fno-sanitize=vptr)

add_library(ipoib_simulator OBJECT host.cpp simulator.cpp)
target_link_libraries(ipoib_simulator ipoib_core)

add_suite(ipoib_test ipoib_simulator ipoib_core)

add_subdirectory(accel)
