# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""iSER: a RAM disk behind the kernel's iSCSI target, and open-iscsi as the initiator."""

from collections.abc import Iterator
from contextlib import contextmanager

from .topology import End

_IQN = "iqn.2014-08.org.example:ram"
_DISK = "/dev/sda"
_STORE = "/sys/kernel/config/target/core/rd_mcp_0/ram"
_GROUP = f"/sys/kernel/config/target/iscsi/{_IQN}/tpgt_1"


@contextmanager
def _exported(target: End) -> Iterator[None]:
    portal = f"{_GROUP}/np/{target.address}:3260"
    target.guest.run(f"""
        modprobe ib_isert
        mountpoint -q /sys/kernel/config || mount -t configfs configfs /sys/kernel/config
        mkdir -p {_STORE} {_GROUP}/lun/lun_0 {portal}
        echo rd_pages=8192 >{_STORE}/control
        echo 1 >{_STORE}/enable
        ln -s {_STORE} {_GROUP}/lun/lun_0
        echo 1 >{portal}/iser
        cd {_GROUP}/attrib
        echo 0 >authentication; echo 0 >demo_mode_write_protect; echo 1 >generate_node_acls
        echo 1 >{_GROUP}/enable""", timeout=120)
    try:
        yield
    finally:
        target.guest.run(f"""
            echo 0 >{_GROUP}/enable
            rm {_GROUP}/lun/lun_0/ram
            rmdir {portal} {_GROUP}/lun/lun_0 {_GROUP} $(dirname {_GROUP})
            rmdir {_STORE} $(dirname {_STORE})""")


@contextmanager
def attached(target: End, initiator: End) -> Iterator[str]:
    """Yield the initiator's block device."""
    guest = initiator.guest
    node = f"iscsiadm --mode node --targetname {_IQN} --portal {target.address} --interface iser"
    guest.run(f"""
        modprobe -a ib_iser sd_mod
        mkdir -p /run/lock /var/lib/iscsi
        echo InitiatorName=iqn.2014-08.org.example:{guest.name} >/etc/iscsi/initiatorname.iscsi
        {node} --op new""", timeout=120)
    with _exported(target):
        daemon = guest.start("iscsid --foreground", timeout=600)
        guest.wait_until("grep -q ISCSIADM /proc/net/unix")
        guest.run(f"{node} --login")
        try:
            guest.wait_until(f"test -b {_DISK}")
            yield _DISK
        finally:
            guest.run(f"{node} --logout; {node} --op delete")
            daemon.stop()
