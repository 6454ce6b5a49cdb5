# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_suite(kxx_test)
