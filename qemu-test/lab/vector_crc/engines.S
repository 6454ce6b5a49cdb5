/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include <crc32-pclmul.S>
