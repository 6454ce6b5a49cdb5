# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Debian's RDMA programs, run as server and client, with their reports checked."""

import itertools
import re

from .errors import LabError
from .job import Job
from .topology import End

ports = itertools.count(20000)  # never reused: a port lingers after its connection


def _require(condition: object, output: str) -> None:
    if not condition:
        raise LabError(f"not the report of a good run:\n{output}")


def converse(server: End, client: End, command: str, timeout: float = 60) -> tuple[str, str]:
    """Run a program that meets its peer on a TCP port; return the client's and server's output.

    The command may use {device}, {gid} and {port}. On InfiniBand it loses an option for {gid}.
    """
    port = next(ports)
    if server.by_lid:
        command = re.sub(r"-\w \{gid\}", "", command)
    served, asked = (
        command.format(device=end.device, gid=None if end.by_lid else end.gid_index, port=port)
        for end in (server, client))
    job = server.start(served, timeout)
    try:
        server.guest.wait_for_listener(port, server.prefix)
        # These programs meet over IPv4, whichever GID they are given.
        host = server.guest.ipv4 if ":" in server.address else server.address
        return client.run(f"{asked} {host}", timeout).output, job.wait().output
    except LabError as error:
        error.add_note(f"The server printed:\n{job.output}")
        raise


def pingpong(server: End, client: End, kind: str = "rc", size: int = 4096, iterations: int = 50,
             options: str = "") -> None:
    command = (f"ibv_{kind}_pingpong -d {{device}} -g {{gid}} -p {{port}} "
               f"-s {size} -n {iterations} -c {options}")
    for output in converse(server, client, command):
        _require(f"{2 * size * iterations} bytes in" in output and "invalid" not in output, output)


def perftest(server: End, client: End, tool: str, size: int = 65536,
             options: str = "-n 50") -> list[float]:
    """Return the figures of the client's report, the first two being the size and the count."""
    sizing = "" if "atomic" in tool else f"-s {size}"
    command = f"{tool} -d {{device}} -x {{gid}} -p {{port}} -F {sizing} {options}"
    output, _ = converse(server, client, command)
    rows = re.findall(rf"^ *{size} +[1-9]\d* +[\d.\s]+$", output, re.MULTILINE)
    _require(rows, output)
    return [float(figure) for figure in rows[0].split()]


def wait_for_cm_listener(server: End, port: int) -> None:
    server.guest.wait_until(f"{server.prefix} rdma resource show cm_id | grep -q LISTEN.*:{port}")


def start_rping(server: End, client: End, options: str) -> tuple[Job, Job]:
    """The client prints a line for each exchange, and both sides compare the data."""
    port = next(ports)
    common = f"-a {server.address} -p {port} -V {options}"
    served = server.start(f"rping -s {common}")
    wait_for_cm_listener(server, port)
    return served, client.start(f"stdbuf -oL rping -c -v -I {client.address} {common}")


def rping(server: End, client: End, count: int = 10, size: int = 4000) -> str:
    """A connection by rdma_cm, then READ, WRITE and SEND. Return what the client printed."""
    served, asked = start_rping(server, client, f"-C {count} -S {size}")
    output = asked.wait().stdout
    _require(output.count("ping data: rdma-ping-") == count, output)
    served.wait()
    return output
