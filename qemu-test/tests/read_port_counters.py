# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Usage, in a guest: read_port_counters.py GID

What `perfquery -x` prints, by the same calls to libibmad. perfquery itself can name only a LID.
"""

import ctypes
import socket
import sys

PERFORMANCE_CLASS = 4
PORT_COUNTERS_EXTENDED = 0x1D


class PortId(ctypes.Structure):
    _fields_ = [("lid", ctypes.c_int), ("directed_path", ctypes.c_uint8 * 72),
                ("grh_present", ctypes.c_int), ("gid", ctypes.c_uint8 * 16),
                ("qp", ctypes.c_uint32), ("qkey", ctypes.c_uint32), ("sl", ctypes.c_uint8),
                ("pkey_index", ctypes.c_uint)]


mad = ctypes.CDLL("libibmad.so.5")
mad.mad_rpc_open_port.restype = mad.pma_query_via.restype = ctypes.c_void_p
port = mad.mad_rpc_open_port(b"rxe0", 1, ctypes.byref(ctypes.c_int(PERFORMANCE_CLASS)), 1)
peer = PortId(lid=1, grh_present=1, gid=tuple(socket.inet_pton(socket.AF_INET6, sys.argv[1])))
reply, text = ctypes.create_string_buffer(1024), ctypes.create_string_buffer(4096)
if not port or not mad.pma_query_via(reply, ctypes.byref(peer), 1, 5000, PORT_COUNTERS_EXTENDED,
                                     ctypes.c_void_p(port)):
    sys.exit("no answer")
mad.mad_dump_perfcounters_ext(text, len(text), reply, len(reply))
print(text.value.decode())
