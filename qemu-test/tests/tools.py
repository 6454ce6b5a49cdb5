# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Debian's RDMA programs, run as server and client, with their reports checked."""

import itertools
import re
from dataclasses import dataclass

from lab import Guest

# Never reused: a port lingers after its connection.
ports = itertools.count(20000)


@dataclass
class End:
    """Where one side of a conversation runs."""

    guest: Guest
    address: str
    device: str = "rxe0"
    namespace: str = ""

    @property
    def prefix(self):
        return f"ip netns exec {self.namespace}" if self.namespace else ""

    @property
    def gid_index(self):
        return self.guest.gid_index(self.address, self.device, self.prefix)

    def start(self, command, timeout=60):
        return self.guest.start(f"{self.prefix} {command}", timeout)

    def run(self, command, timeout=60):
        return self.start(command, timeout).wait()

    def wait_for_cm_listener(self, port):
        self.guest.wait_until(f"{self.prefix} rdma resource show cm_id | grep -q 'LISTEN.*:{port}'")


def ends(guests, family="ipv4"):
    return [End(guest, getattr(guest, family)) for guest in guests]


def converse(server, client, command, timeout=60):
    """Run a program that takes a device, a GID index and a TCP port on which to meet."""
    port = next(ports)
    served, asked = (command.format(device=end.device, gid=end.gid_index, port=port)
                     for end in (server, client))
    job = server.start(served, timeout)
    server.guest.wait_for_listener(port, server.prefix)
    # These programs meet over IPv4, whichever GID they are given.
    host = server.guest.ipv4 if ":" in server.address else server.address
    return client.run(f"{asked} {host}", timeout).output, job.wait().output


def pingpong(server, client, kind="rc", size=4096, iterations=50, options=""):
    command = (f"ibv_{kind}_pingpong -d {{device}} -g {{gid}} -p {{port}} "
               f"-s {size} -n {iterations} -c {options}")
    for output in converse(server, client, command):
        assert f"{2 * size * iterations} bytes in" in output
        assert "invalid data" not in output


def perftest(server, client, tool, size=65536, iterations=50, options=""):
    sizing = "" if "atomic" in tool else f"-s {size}"
    command = f"{tool} -d {{device}} -x {{gid}} -p {{port}} -F {sizing} -n {iterations} {options}"
    output, _ = converse(server, client, command)
    assert re.search(rf"^ *{size} +{iterations} +[\d.]+", output, re.MULTILINE), output


def start_rping(server, client, count, size):
    port = next(ports)
    common = f"-a {server.address} -p {port} -S {size} -V" + (f" -C {count}" if count else "")
    served = server.start(f"rping -s {common}")
    server.wait_for_cm_listener(port)
    return served, client.start(f"stdbuf -oL rping -c -v -I {client.address} {common}")


def rping(server, client, count=10, size=4000):
    """rdma_cm, then READ, WRITE and SEND, with the data compared."""
    served, asked = start_rping(server, client, count, size)
    assert asked.wait().stdout.count("ping data: rdma-ping-") == count
    served.wait()
