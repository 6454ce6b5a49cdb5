# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""In a guest: start its arguments for each connection to port 22. It returns once it listens.

Dropbear's own listener would drop a node's sixth connection while five have yet to log in.
"""

import os
import signal
import socket
import sys

if __name__ == "__main__":
    both = socket.has_dualstack_ipv6()
    listener = socket.create_server(("", 22), family=socket.AF_INET6 if both else socket.AF_INET,
                                    dualstack_ipv6=both)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    if os.fork():
        sys.exit()
    while True:
        with listener.accept()[0] as connection:
            os.posix_spawnp(
                sys.argv[1], sys.argv[1:], os.environ, setsigdef=[signal.SIGCHLD, signal.SIGPIPE],
                file_actions=[(os.POSIX_SPAWN_DUP2, connection.fileno(), fd) for fd in (0, 1)])
