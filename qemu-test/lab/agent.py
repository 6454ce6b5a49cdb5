# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Process 1 of a guest: runs the host's commands, many at a time, and streams their output.

Messages are lines of JSON on a virtio serial port, or on the one that its argument names. Each
names its job.

    from the host   {"job", "script", "fed"}  or  {"job", "input"}  or  {"job", "signal"}
    to the host     {"job", "fd", "data"}  or  {"job", "hungry"}  or  {"job", "status"}

A job that is fed gets its next input once it has taken the last, if it is still hungry. An empty
one is the end.

Data is bytes, spelled as Latin-1. Every import adds to each boot, so there are few.
"""

import json
import os
import select
import signal
import socket
import sys

ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root"}
SHELL = ["/bin/bash", "-e", "-o", "pipefail", "-c"]
LONGEST_ARGUMENT = (128 << 10) - 1
CHUNK = 1 << 16  # a full pipe
SO_TIMESTAMP = 29


class Agent:
    def __init__(self, port: int) -> None:
        self.port = port
        self.received = b""
        self.jobs: dict[int, int] = {}  # by process ID
        self.pipes: dict[int, tuple[int, int]] = {}  # the job, and its descriptor for the pipe
        self.inputs: dict[int, int] = {}  # pipes, by job
        self.untaken: dict[int, bytes] = {}  # by job

    def serve(self) -> None:
        child_ended, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wake)
        signal.signal(signal.SIGCHLD, lambda number, frame: None)
        while True:
            ready = select.select([self.port, child_ended, *self.pipes],
                                  [self.inputs[job] for job in self.untaken], [])[0]
            self.forward_output()
            self.forward_input()
            if child_ended in ready:
                os.read(child_ended, CHUNK)
                self.reap()
            if self.port in ready:
                *lines, self.received = (self.received + os.read(self.port, CHUNK)).split(b"\n")
                for line in lines:
                    self.obey(line)

    def send(self, **message: int | str) -> None:
        data = json.dumps(message).encode() + b"\n"
        while data:
            data = data[os.write(self.port, data):]

    def obey(self, line: bytes) -> None:
        request = json.loads(line)
        if "script" in request:
            self.start(request["job"], request["script"], request["fed"])
        elif request.get("input"):
            self.untaken[request["job"]] = request["input"].encode("latin-1")
        elif "input" in request:
            self.untaken.pop(request["job"], None)
            os.close(self.inputs.pop(request["job"]))
        else:
            for process, job in self.jobs.items():
                if job == request["job"]:
                    os.killpg(process, request["signal"])

    def start(self, job: int, script: str, fed: bool) -> None:
        if len(os.fsencode(script)) > LONGEST_ARGUMENT:
            with open(f"/run/job{job}", "wb") as file:
                file.write(os.fsencode(script))
            script = f"source {file.name}"
        pipes = {fd: os.pipe() for fd in (1, 2)}
        ends = {fd: pipe[1] for fd, pipe in pipes.items()}
        if fed:
            ends[0], self.inputs[job] = os.pipe()
            os.set_blocking(self.inputs[job], False)
        process = os.posix_spawn(
            SHELL[0], [*SHELL, script], ENVIRONMENT, setsid=True, setsigdef=[signal.SIGPIPE],
            file_actions=[(os.POSIX_SPAWN_DUP2, end, fd) for fd, end in ends.items()])
        self.jobs[process] = job
        for end in ends.values():
            os.close(end)
        for fd, (read_end, _) in pipes.items():
            self.pipes[read_end] = job, fd

    def forward_input(self) -> None:
        for job, data in list(self.untaken.items()):
            try:
                self.untaken[job], hungry = data[os.write(self.inputs[job], data):], True
            except BlockingIOError:
                continue
            except BrokenPipeError:
                self.untaken[job], hungry = b"", False
            if not self.untaken[job]:
                del self.untaken[job]
                self.send(job=job, hungry=hungry)

    def forward_output(self) -> None:
        for pipe in select.select(list(self.pipes), [], [], 0)[0]:
            job, fd = self.pipes[pipe]
            if data := os.read(pipe, CHUNK):
                self.send(job=job, fd=fd, data=data.decode("latin-1"))
            else:
                del self.pipes[pipe]
                os.close(pipe)

    def reap(self) -> None:
        """Report the jobs that have ended. Orphans end up here too."""
        while True:
            try:
                process, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return
            if not process:
                return
            if process in self.jobs:
                self.forward_output()
                code = os.waitstatus_to_exitcode(status)
                self.send(job=self.jobs.pop(process), status=code if code >= 0 else 128 - code)


def open_port() -> int:
    """The port's node appears a moment after its driver has loaded."""
    if sys.argv[1:]:
        return os.open(sys.argv[1], os.O_RDWR | os.O_NOCTTY)
    while not (ports := [name for name in os.listdir("/dev") if name.startswith("vport")
                         and name.endswith("p1")]):
        os.sched_yield()
    return os.open(f"/dev/{ports[0]}", os.O_RDWR)


if __name__ == "__main__":
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # The first and last user of timestamps, such as each ping, make the kernel patch its receive
    # path. QEMU 7.2 can miss a patch to code that another CPU is running, and the guest dies.
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as timestamp_user:
        timestamp_user.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMP, 1)
        Agent(open_port()).serve()
