# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Join the user's terminal to one in a guest."""

import os
import select
import socket
import sys
import termios
import threading
import tty
from collections.abc import Iterator
from contextlib import contextmanager

DEVICE = "/dev/hvc0"  # in the guest
CHUNK = 4096
QUIET_SECONDS = 0.2


def _relay(remote: socket.socket, ending: threading.Event) -> None:
    # What is typed before the guest has opened its end would be lost, so the guest speaks first.
    sources = [remote.fileno()]
    while (ready := select.select(sources, [], [], QUIET_SECONDS)[0]) or not ending.is_set():
        for source in ready:
            if not (data := os.read(source, CHUNK)):
                return
            if source == remote.fileno():
                sys.stdout.buffer.write(data)
                sys.stdout.flush()
                sources = [source, sys.stdin.fileno()]
            else:
                remote.sendall(data)


@contextmanager
def attached(remote: socket.socket) -> Iterator[None]:
    """Meanwhile every key goes to the guest, Ctrl-C too."""
    modes = termios.tcgetattr(sys.stdin)
    ending = threading.Event()
    relay = threading.Thread(target=_relay, args=(remote, ending), daemon=True)
    tty.setraw(sys.stdin.fileno(), termios.TCSANOW)
    relay.start()
    try:
        yield
    finally:
        ending.set()
        relay.join()
        termios.tcsetattr(sys.stdin, termios.TCSADRAIN, modes)
