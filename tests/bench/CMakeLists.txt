# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Built by `make bench-host` alone.
add_executable(crc_bench EXCLUDE_FROM_ALL crc.cpp)
target_link_libraries(crc_bench rxe_core kxx_host benchmark isal deflate)

add_executable(core_bench EXCLUDE_FROM_ALL core.cpp)
target_link_libraries(core_bench rxe_fake kxx_host)
