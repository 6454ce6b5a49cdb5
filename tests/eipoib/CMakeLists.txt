# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_core(eipoib_core drivers/net/eipoib)

add_library(eipoib_fake STATIC fake.cpp packets.cpp)
target_link_libraries(eipoib_fake eipoib_core)
target_link_libraries(eipoib_core INTERFACE eipoib_fake)

add_suite(eipoib_test eipoib_fake)
