# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""NVMe over RDMA: the kernel's own consumers, on both sides of a wire."""

import json

import pytest

NQN = "nqn.2014-08.org.example:ram"
NVMET = "/sys/kernel/config/nvmet"

EXPORT = f"""
    modprobe brd rd_nr=1 rd_size=32768
    modprobe nvmet-rdma
    mountpoint -q /sys/kernel/config || mount -t configfs configfs /sys/kernel/config
    mkdir -p {NVMET}/subsystems/{NQN}/namespaces/1 {NVMET}/ports/1
    cd {NVMET}/subsystems/{NQN}
    echo 1 >attr_allow_any_host
    echo -n /dev/ram0 >namespaces/1/device_path
    echo 1 >namespaces/1/enable
    cd {NVMET}/ports/1
    echo rdma >addr_trtype; echo ipv4 >addr_adrfam; echo 4420 >addr_trsvcid
    echo {{address}} >addr_traddr
    ln -s {NVMET}/subsystems/{NQN} subsystems
"""

WITHDRAW = f"""
    cd {NVMET}
    rm ports/1/subsystems/{NQN}
    rmdir ports/1 subsystems/{NQN}/namespaces/1 subsystems/{NQN}
    cd /
    modprobe -r nvmet-rdma brd
"""

# The seed is fixed, so a later run can verify what an earlier one wrote.
FIO = ("fio --name=check --filename=/dev/nvme0n1 --size=8m --direct=1 --ioengine=libaio "
       "--iodepth=16 --rw=randwrite --bsrange=512-256k --verify=crc32c --output-format=json")


def verify(host, options=""):
    host.wait_until("test -b /dev/nvme0n1")
    [job] = json.loads(host.run(f"{FIO} {options}", timeout=120).stdout)["jobs"]
    assert job["error"] == 0 and job["read"]["io_bytes"] > 7 << 20


def store_and_read_back(target, host):
    where = f"--transport=rdma --traddr={target.ipv4} --trsvcid=4420"
    connect = f"nvme connect {where} --nqn={NQN} --queue-size=32 --keep-alive-tmo=60"
    log_starts = {guest: len(guest.console.text()) for guest in (target, host)}
    target.run(EXPORT.format(address=target.ipv4))
    try:
        assert NQN in host.run(f"modprobe nvme-rdma; nvme discover {where}").stdout
        host.run(connect)
        verify(host)
        host.run(f"nvme disconnect --nqn={NQN}; {connect}")
        verify(host, "--verify_only")
    finally:
        host.run("nvme disconnect-all")
        host.wait_until("modprobe -r nvme-rdma")
        target.run(WITHDRAW)
    for guest, start in log_starts.items():
        log = guest.console.text()[start:]
        assert "nvme" in log
        assert not any(word in log for word in ("error recovery", "failed", "timeout")), log


@pytest.mark.kernels("6.12")
def test_ours_on_both_sides(pair):
    store_and_read_back(*pair)


@pytest.mark.full
@pytest.mark.kernels("6.1", "debug")
def test_ours_on_both_sides_of_the_other_kernels(pair):
    store_and_read_back(*pair)


@pytest.mark.full
@pytest.mark.parametrize("stock_side", ["host", "target"])
def test_stock_on_one_side(against_stock, stock_side):
    store_and_read_back(*against_stock[::1 if stock_side == "host" else -1])
