# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""SRP: a RAM disk behind the kernel's target, and its initiator, which finds it through the SA."""

from collections.abc import Iterator
from contextlib import contextmanager

from . import subnet
from .topology import End

_DISK = "/dev/sda"
_TARGET = "/sys/kernel/config/target"
_STORE = f"{_TARGET}/core/rd_mcp_0/ram"


@contextmanager
def _exported(target: End, initiator: End) -> Iterator[None]:
    group = f"{_TARGET}/srpt/{subnet.attribute(target, 'gids/0')[20:]}/tpgt_1"
    client = f"{group}/acls/{subnet.attribute(initiator, 'gids/0')[20:]}"
    target.guest.run(f"""
        modprobe ib_srpt
        mountpoint -q /sys/kernel/config || mount -t configfs configfs /sys/kernel/config
        mkdir -p {_STORE} {group}/lun/lun_0 {client}/lun_0
        echo rd_pages=8192 >{_STORE}/control
        echo 1 >{_STORE}/enable
        ln -s {_STORE} {group}/lun/lun_0
        ln -s {group}/lun/lun_0 {client}/lun_0
        echo 1 >{group}/enable""", timeout=120)
    try:
        yield
    finally:
        target.guest.run(f"""
            echo 0 >{group}/enable
            rm {client}/lun_0/lun_0 {group}/lun/lun_0/ram
            rmdir {client}/lun_0 {client} {group}/lun/lun_0 {group} $(dirname {group})
            rmdir {_STORE} $(dirname {_STORE}) {_TARGET}/srpt
            rmmod ib_srpt""")


@contextmanager
def attached(target: End, initiator: End) -> Iterator[str]:
    """Yield the initiator's disk."""
    with _exported(target, initiator):
        initiator.run("modprobe -a ib_srp sd_mod")
        initiator.guest.wait_until(
            f"srp_daemon -o -c -i {initiator.device} -p 1 | grep id_ext >/run/srp-target")
        initiator.run(
            f"cat /run/srp-target >/sys/class/infiniband_srp/srp-{initiator.device}-1/add_target")
        try:
            initiator.guest.wait_until(f"test -b {_DISK}")
            yield _DISK
        finally:
            initiator.run("rmmod ib_srp")
