# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Real-time processes spin on every CPU of a responder, and its peer does not time out."""

import pytest
from lab.programs import perftest
from lab.topology import ends

# The kernel lets other tasks run for 50 ms of each second. This timeout is 537 ms.
ACK_TIMEOUT = 17
TIMED_OUT = "124"

# From the first packet on, for two seconds.
SPIN = """
    until [ $(</sys/class/infiniband/rxe0/ports/1/hw_counters/rcvd_pkts) -gt {received} ]; do
        sleep 0.05
    done
    chrt --fifo 2 bash -c 'for cpu in $(seq 0 {last_cpu}); do
        (timeout 2 chrt --fifo 1 taskset -c $cpu sh -c "while :; do :; done"; echo $?) &
    done; wait'
"""


@pytest.mark.main
@pytest.mark.cpus(2, 1)
@pytest.mark.parametrize("tool", ["ib_read_bw",
                                  pytest.param("ib_write_bw", marks=pytest.mark.full)])
def test_responder_needs_no_worker(pair, tool):
    server, client = pair
    spinners = server.start(
        SPIN.format(received=server.counters()["rcvd_pkts"], last_cpu=server.cpus - 1))
    perftest(*ends(pair), tool, options=f"-t 4 -D 3 -f 1 -u {ACK_TIMEOUT}")
    assert spinners.wait().stdout.split() == [TIMED_OUT] * server.cpus
    assert client.counters()["completer_retry_err"] == 0
