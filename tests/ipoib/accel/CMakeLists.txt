# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The offloads of rxe's fast path, which need no more of a host than its buffers.
set(rxe ${TOP}/drivers/infiniband/sw/rxe)
add_library(ipoib_offloads OBJECT ${rxe}/accel/segments.cpp)
target_include_directories(ipoib_offloads PUBLIC ${rxe})

add_suite(ipoib_accel_test ipoib_offloads)
