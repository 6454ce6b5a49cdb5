# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What the IPoIB tests share: interfaces, and traffic whose arrival is checked."""

import hashlib
import itertools
import os
from dataclasses import dataclass

import pytest
from lab import Guest

JUMBO = 2200  # a lower MTU on which both paths have an MTU of 2044, enough for IPv6

ports = itertools.count(30000)


def full(*values):
    """Parameters for `make test-full` only."""
    return pytest.param(*values, marks=pytest.mark.full)


def load(guest, options=""):
    """Load ib_ipoib afresh, so that it chooses its path again."""
    guest.run(f"[ ! -d /sys/module/ib_ipoib ] || rmmod ib_ipoib; modprobe ib_ipoib {options}")


def on_both_paths(test):
    """Run a test with a parameter `accel`; on the plain path only in `make test-full`."""
    return pytest.mark.parametrize("accel", [full(0), 1])(test)


def together(guests, script):
    """Run a script on each guest at the same time; $NODE is its number."""
    for job in [guest.start(f"NODE={guest.node}\n{script}") for guest in guests]:
        job.wait()


@dataclass
class Interface:
    """An interface with the addresses 192.168.NET.HOST and fd10:NET::HOST."""

    guest: Guest
    name: str = "ib0"
    net: int = 0
    host: int = 0
    namespace: str = ""

    def __post_init__(self):
        self.host = self.host or self.guest.node
        self.ipv4 = f"192.168.{self.net}.{self.host}"
        self.ipv6 = f"fd10:{self.net}::{self.host}"
        self.sysfs = f"/sys/class/net/{self.name}"
        self.prefix = f"ip netns exec {self.namespace}" if self.namespace else ""

    def run(self, command, **options):
        return self.guest.run(f"{self.prefix} {command}", **options)

    def start(self, command):
        return self.guest.start(f"{self.prefix} {command}")

    def add(self, link="eth0", options=""):
        move = f"netns {self.namespace}" if self.namespace else ""
        if self.namespace:
            self.guest.run(f"ip netns add {self.namespace}; {self.prefix} ip link set lo up")
        self.guest.run(f"ip link add link {link} name {self.name} {move} type ipoib {options}")
        return self.up()

    def up(self):
        self.run(f"""bash -ec '
            ip address replace {self.ipv4}/24 dev {self.name}
            if [ -d /proc/sys/net/ipv6/conf/{self.name} ]; then
                ip address replace {self.ipv6}/64 dev {self.name} nodad
            fi
            ip link set {self.name} up'""")
        self.wait_for("carrier", 1)
        return self

    def read(self, file):
        return self.run(f"cat {self.sysfs}/{file}").stdout.strip()

    def count(self, name):
        return int(self.read(f"statistics/{name}"))

    def wait_for(self, file, value):
        self.guest.wait_until(f"{self.prefix} grep -qx {value} {self.sysfs}/{file}")

    def details(self):
        return self.guest.json(f"{self.prefix} ip -j -d link show {self.name}")[0]

    def path(self):
        return self.run(f"ethtool -i {self.name} | sed -n 's/^version: //p'").stdout.strip()

    def ping(self, address, options=""):
        self.run(f"ping -U -c 2 -i 0.05 -w 20 {options} {address}")

    def cannot_ping(self, address, options=""):
        return self.run(f"ping -U -c 2 -i 0.2 -W 1 {options} {address}", check=False).status == 1

    def connections(self):
        """The RC queue pairs that ib_ipoib has on this guest."""
        return sum(qp["type"] == "RC" and qp.get("comm") == "ib_ipoib"
                   for qp in self.guest.json("rdma -j resource show qp"))


def connect(guests, options="", lower_mtu=None, accel=None):
    """ib0 on each guest, with its carrier."""
    if accel is not None:
        together(guests, f"modprobe --first-time ib_ipoib accel={accel}")
    if lower_mtu:
        together(guests, f"ip link set eth0 mtu {lower_mtu}")
    return [Interface(guest).add(options=options) for guest in guests]


def transfer(sender, receiver, family="ipv4", size=1 << 20):
    """Send random bytes by TCP, and compare what arrives."""
    data = os.urandom(size)
    port = next(ports)
    (sender.guest.shared / f"data{port}").write_bytes(data)
    version, address = ("4", receiver.ipv4) if family == "ipv4" else ("6", f"[{receiver.ipv6}]")
    before = receiver.count("rx_bytes")

    server = receiver.start(f"socat -u -b 65536 TCP{version}-LISTEN:{port} - | md5sum")
    receiver.guest.wait_for_listener(port, receiver.prefix)
    sender.run(f"socat -u -b 65536 /run/shared/data{port} TCP{version}:{address}:{port}")

    assert server.wait().stdout.split()[0] == hashlib.md5(data).hexdigest()
    assert receiver.count("rx_bytes") - before > size
