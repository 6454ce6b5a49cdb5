# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""An Ethernet switch between guests, which can lose, delay and capture their frames.

Each port is a Unix socket to a QEMU, on which a frame follows its length. The switch learns where
addresses are, and floods what it cannot place.

Each flow draws its losses from a sequence of its own, so a seed loses the same packets of a flow
whatever else is said meanwhile. A flow is one IP protocol from one node to another.
"""

import os
import random
import select
import socket
import struct
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

CHUNK = 1 << 18
LENGTH = struct.Struct("!I")
ETHERNET_HEADER = 14
PROTOCOL_AT = {b"\x08\x00": 23, b"\x86\xdd": 20}  # in a frame of that type: IPv4 and IPv6
MOST_QUEUED = 16 << 20  # bytes, for one node. A node that has stopped must not stop the others
MOST_ADDRESSES = 4096
PCAP_HEADER = struct.pack("=IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 1 << 18, 1)  # microseconds, Ethernet
PCAP_RECORD = struct.Struct("=IIII")


@dataclass(eq=False)
class Port:
    node: int
    link: socket.socket
    heard: bytes = b""  # the start of a frame
    queue: deque[tuple[float, bytes]] = field(default_factory=deque)  # frames, and when each is due
    queued: int = 0  # bytes, in the queue and in `due`
    due: bytearray = field(default_factory=bytearray)


class Switch:
    def __init__(self, links: list[socket.socket], capture: BinaryIO | None) -> None:
        self._ports = [Port(node, link) for node, link in enumerate(links, start=1)]
        self._capture = capture
        self._places: dict[bytes, Port] = {}
        self._flows: dict[tuple[int, int, bytes], random.Random] = {}
        self._loss = self._delay = 0.0
        self._seed = 0
        self.failure: OSError | None = None  # of the capture

    def impair(self, percent_lost: float, milliseconds: float, seed: int) -> None:
        self._seed, self._delay, self._loss = seed, milliseconds / 1000, percent_lost / 100

    def serve(self, stop: int) -> None:
        """Until that descriptor can be read."""
        while True:
            now = time.monotonic()
            for port in self._ports:
                self._send(port, now)
            waits = [port.queue[0][0] - now for port in self._ports if port.queue]
            sources: list[socket.socket | int] = [stop, *(port.link for port in self._ports)]
            ready = select.select(sources, [port.link for port in self._ports if port.due], [],
                                  min(waits, default=None))[0]
            for port in [port for port in self._ports if port.link in ready]:
                self._receive(port)
            if stop in ready:
                return

    def _send(self, port: Port, now: float) -> None:
        while port.queue and port.queue[0][0] <= now:
            port.due += port.queue.popleft()[1]
        if port.due:
            with suppress(BlockingIOError):
                sent = port.link.send(port.due, socket.MSG_DONTWAIT)
                del port.due[:sent]
                port.queued -= sent

    def _receive(self, port: Port) -> None:
        data, start = port.heard + port.link.recv(CHUNK), 0
        due = time.monotonic() + self._delay
        while start + LENGTH.size <= len(data):
            end = start + LENGTH.size + LENGTH.unpack_from(data, start)[0]
            if end > len(data):
                break
            if end - start >= LENGTH.size + ETHERNET_HEADER:
                self._forward(port, data[start:end], due)
            start = end
        port.heard = data[start:]

    def _forward(self, source: Port, message: bytes, due: float) -> None:
        frame = message[LENGTH.size:]
        if len(self._places) > MOST_ADDRESSES:
            self._places.clear()
        self._places[frame[6:12]] = source
        place = None if frame[0] & 1 else self._places.get(frame[:6])
        carried = False
        for port in [place] if place else self._ports:
            if port is source or self._loses(source, port, frame) or port.queued > MOST_QUEUED:
                continue
            port.queue.append((due, message))
            port.queued += len(message)
            carried = True
        if carried and self._capture and not self.failure:
            self._record(self._capture, frame)

    def _loses(self, source: Port, destination: Port, frame: bytes) -> bool:
        if not self._loss:
            return False
        at = PROTOCOL_AT.get(frame[12:14])
        kind = frame[12:14] + frame[at:at + 1] + bytes([frame[0] & 1]) if at else b""
        flow = source.node, destination.node, kind
        if flow not in self._flows:
            self._flows[flow] = random.Random(repr((self._seed, flow)))
        return self._flows[flow].random() < self._loss

    def _record(self, capture: BinaryIO, frame: bytes) -> None:
        seconds, microseconds = divmod(time.time_ns() // 1000, 1_000_000)
        try:
            capture.write(PCAP_RECORD.pack(seconds, microseconds, len(frame), len(frame)) + frame)
        except OSError as error:
            self.failure = OSError(f"the capture is incomplete: {error.strerror}")


@contextmanager
def switched(nodes: int, pcap: Path | None) -> Iterator[tuple[Switch, list[socket.socket]]]:
    """A running switch, and the nodes' ends of its wires. Those stay open as long as it runs."""
    with ExitStack() as stack:
        pairs = [[stack.enter_context(end) for end in socket.socketpair()] for _ in range(nodes)]
        capture = stack.enter_context(pcap.open("wb", buffering=0)) if pcap else None
        if capture:
            capture.write(PCAP_HEADER)
        switch = Switch([ours for ours, _ in pairs], capture)
        stopped, stop = os.pipe()
        stack.callback(os.close, stopped)
        thread = threading.Thread(target=switch.serve, args=(stopped,), daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(os.close, stop)
        yield switch, [theirs for _, theirs in pairs]
    if switch.failure:
        raise switch.failure
