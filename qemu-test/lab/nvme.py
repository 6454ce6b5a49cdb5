# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""NVMe over RDMA: a RAM disk at one end, and the kernel's host driver at the other."""

from collections.abc import Iterator
from contextlib import contextmanager

from .topology import End

NQN = "nqn.2014-08.org.example:ram"
DISK = "/dev/nvme0n1"
_NVMET = "/sys/kernel/config/nvmet"


def portal(target: End, host: End) -> str:
    """As nvme-cli's options."""
    return (f"--transport=rdma --traddr={target.address} --trsvcid=4420 "
            f"--host-traddr={host.address}")


def connect(target: End, host: End, options: str = "") -> None:
    host.run(f"nvme connect {portal(target, host)} --nqn={NQN} --queue-size=32 "
             f"--keep-alive-tmo=60 {options}")
    host.guest.wait_until(f"test -b {DISK}")


def export(target: End, host: End) -> None:
    target.guest.run(f"""
        modprobe brd rd_nr=1 rd_size=32768
        head -c 32M /dev/zero >/dev/ram0
        modprobe nvmet-rdma
        mountpoint -q /sys/kernel/config || mount -t configfs configfs /sys/kernel/config
        mkdir -p {_NVMET}/subsystems/{NQN}/namespaces/1 {_NVMET}/ports/1
        cd {_NVMET}/subsystems/{NQN}
        echo 1 >attr_allow_any_host
        echo -n /dev/ram0 >namespaces/1/device_path
        echo 1 >namespaces/1/enable
        cd {_NVMET}/ports/1
        echo rdma >addr_trtype; echo ipv4 >addr_adrfam; echo 4420 >addr_trsvcid
        echo {target.address} >addr_traddr
        ln -s {_NVMET}/subsystems/{NQN} subsystems""")
    host.run("modprobe nvme-rdma")


@contextmanager
def exported(target: End, host: End) -> Iterator[None]:
    export(target, host)
    try:
        yield
    finally:
        host.run("nvme disconnect-all")
        host.guest.wait_until("rmmod nvme-rdma")
        target.guest.run(f"""
            cd {_NVMET}
            rm ports/1/subsystems/{NQN}
            rmdir ports/1 subsystems/{NQN}/namespaces/1 subsystems/{NQN}
            cd /
            rmmod nvmet-rdma brd""")
