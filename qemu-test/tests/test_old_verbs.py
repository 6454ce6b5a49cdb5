# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""ib_verbs_compat.h as its user meets it: in a module of another tree, on the stock kernels."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from lab import ROOT, STOCK_KERNELS, host
from lab import kernel as kernels
from lab.topology import one_device, veth

pytestmark = pytest.mark.kernels(*STOCK_KERNELS)

CONSUMER = ROOT / "kunit/old_verbs"
CASES = re.findall(r"^\tx\((\w+)\)", (CONSUMER / "consumer.h").read_text(), re.MULTILINE)
HEADER = "#include <rdma/ib_verbs_compat.h>\n"

# What each refusal must say, and the forms that must say it.
REFUSED = {
    "no DC transport; use RC QPs that share an SRQ": [
        "ib_create_dct(0, 0, 0)", "ib_query_dct(0, 0)", "ib_destroy_dct(0)", "IB_QPT_DC_INI",
        "sizeof(struct ib_dct_attr)", "sizeof(struct ib_dct_init_attr)"],
    "no QP groups; use a QP for each queue": [
        "IB_QPG_NONE", "IB_QPG_PARENT", "IB_QPG_CHILD_RX", "IB_QPG_CHILD_TX", "IB_QP_GROUP_RSS",
        "sizeof(struct ib_qpg_init_attrib)"],
    "use ib_alloc_mr_integrity()": [
        "ib_create_mr(0, 0)", "IB_MR_SIGNATURE_EN", "IB_QP_CREATE_SIGNATURE_EN",
        "IB_WR_REG_SIG_MR", "sizeof(struct ib_mr_init_attr)"],
    "use ib_alloc_mr(), ib_map_mr_sg() and IB_WR_REG_MR": [
        "ib_reg_phys_mr(0, 0, 0, 0, 0)", "ib_rereg_phys_mr(0, 0, 0, 0, 0, 0, 0)",
        "ib_alloc_fmr(0, 0, 0)", "ib_map_phys_fmr(0, 0, 0, 0)", "ib_unmap_fmr(0)",
        "ib_dealloc_fmr(0)", "sizeof(struct ib_phys_buf)", "sizeof(struct ib_fmr_attr)"],
    "no way to bind a window; register the range with ib_alloc_mr()": [
        "ib_bind_mw(0, 0, 0)", "IB_WR_BIND_MW"],
    "no kernel verb reads the device's clock": [
        "ib_query_values(0, 0, 0)", "sizeof(struct ib_device_values)"],
    "ib_cq_init_attr.flags": ["IB_CQ_CAP_FLAGS", "IB_CQ_IGNORE_OVERRUN"],
}

TODAY = """
#include <rdma/ib_verbs.h>
#include <rdma/rdma_cm.h>

int today(struct ib_qp *qp, struct ib_rdma_wr *write, struct ib_client *client);
int today(struct ib_qp *qp, struct ib_rdma_wr *write, struct ib_client *client)
{
    const struct ib_send_wr *bad;
    struct ib_cq_init_attr attr = {};
    int ib_query_device = 0, ib_bind_mw = 0, IB_WR_FAST_REG_MR = 0;  /* free for any use */

    ib_alloc_pd(qp->device, 0);
    ib_create_cq(qp->device, NULL, NULL, NULL, &attr);
    rdma_create_id(&init_net, NULL, NULL, RDMA_PS_TCP, IB_QPT_RC);
    return client->add(qp->device) + ib_post_send(qp, &write->wr, &bad) + ib_query_device +
           ib_bind_mw + IB_WR_FAST_REG_MR;
}
"""


def kbuild(kernel, folder, *arguments):
    target = kernels.find(kernel)
    return host.within(target.builder, "make", "-j2", "-C", target.headers, f"M={folder}",
                       f"RXEPP={ROOT}", *arguments)


def errors(kernel, folder, source):
    """Compile a file with the header on its path. Return the errors by line of the file."""
    (folder / "Kbuild").write_text("ccflags-y := -Werror -I$(RXEPP)/include\nobj-m := file.o\n")
    (folder / "file.c").write_text(source)
    made = subprocess.run(kbuild(kernel, folder, "file.o"), env=host.ENVIRONMENT, text=True,
                          capture_output=True)
    found = {}
    for line, message in re.findall(r"file\.c:(\d+):\d+: error: (.*)", made.stderr):
        found.setdefault(source.splitlines()[int(line) - 1], message.replace("\\'", "'"))
    assert bool(found) == bool(made.returncode), made.stderr
    return found


def function(lines):
    return "\n".join(["void f(void);", "void f(void)", "{", *lines, "}", ""])


def copy_consumer(folder):
    for source in CONSUMER, Path(__file__).with_name("old_verbs"):
        shutil.copytree(source, folder, ignore=shutil.ignore_patterns("suite.c"),
                        dirs_exist_ok=True)
    return folder


@pytest.fixture(scope="session")
def consumer(kernel, tmp_path_factory):
    folder = copy_consumer(tmp_path_factory.mktemp("old_verbs"))
    assert "warning" not in host.run(*kbuild(kernel, folder, "modules"))
    return folder / "old_verbs.ko"


def run_cases(consumer, client, server):
    shutil.copy(consumer, client.guest.shared)
    assert client.gid_index and server.gid_index  # the GIDs of their addresses have appeared
    lines = client.guest.run(f"""
        modprobe rdma_cm
        insmod /run/shared/old_verbs.ko client_address={client.address} \\
            server_address={server.address}
        cat /sys/module/old_verbs/parameters/results
        rmmod old_verbs""", timeout=180).stdout.strip().splitlines()
    assert CASES and [line.split(":")[0] for line in lines] == CASES, lines
    failed = [line for line in lines if not line.endswith(": ok")]
    assert not failed, "\n".join(failed)


def test_old_consumer_across_a_link(consumer, guest):
    with veth(guest) as (client, server):
        run_cases(consumer, client, server)
        assert client.bytes_carried() > 100_000


@pytest.mark.full
def test_old_consumer_on_one_device(consumer, guest):
    run_cases(consumer, *one_device(guest))


@pytest.mark.full
@pytest.mark.main
def test_old_consumer_over_the_stock_driver(consumer, against_stock):
    run_cases(consumer, *one_device(against_stock[1]))


def test_each_refused_form_says_why(kernel, tmp_path):
    advice = {f"(void){form};": text for text, forms in REFUSED.items() for form in forms}
    found = errors(kernel, tmp_path, HEADER + function(advice))
    assert list(found) == list(advice)
    for line, text in advice.items():
        assert "is unavailable" in found[line] and text in found[line], line


def test_a_file_without_the_header_is_unaffected(kernel, tmp_path):
    assert not errors(kernel, tmp_path, TODAY)


@pytest.mark.main
def test_old_and_new_layouts_do_not_mix(kernel, tmp_path):
    mixed = ["ib_post_send(0, &((struct ib_rdma_wr *)64)->wr, 0);",
             "rdma_wr((struct ib_send_wr *)64);",
             "rdma_create_ah(0, (struct ib_ah_attr *)64, 0);"]
    found = errors(kernel, tmp_path, HEADER + function(mixed))
    assert list(found) == mixed
    assert all("incompatible pointer type" in message for message in found.values())


def test_old_types_and_later_includes(kernel, tmp_path):
    later = ["ib_verbs", "ib_addr", "ib_cache", "ib_cm", "ib_mad", "ib_pack", "ib_sa", "ib_smi",
             "ib_umem", "iw_cm", "mr_pool", "rdma_cm", "rw"]
    members = {"struct ib_mr_attr": "device_virt_addr",
               "struct ib_cq_attr": "moderation.cq_count",
               "struct ib_fast_reg_page_list": "max_page_list_len",
               "struct ib_mw_bind_info": "mw_access_flags",
               "struct ib_mw_bind": "bind_info.mr",
               "struct ib_send_wr": "wr.bind_mw.bind_info",
               "union rdma_protocol_stats": "iw.tcpRetransSegs"}
    assert not errors(kernel, tmp_path, "".join([
        HEADER, *(f"#include <rdma/{name}.h>\n" for name in later),
        function(f"(void)offsetof({kind}, {member});" for kind, member in members.items())]))


@pytest.mark.full
@pytest.mark.kernels(kernels.MAIN)  # 7.3 wants a later sparse than its suite has
def test_sparse_finds_nothing(kernel, tmp_path):
    lines = host.run(*kbuild(kernel, copy_consumer(tmp_path), "C=1", "old_verbs.o")).splitlines()
    assert any(line.lstrip().startswith("CHECK") for line in lines)
    assert not [line for line in lines
                if re.search(": (warning|error): ", line) and not line.startswith("/usr/src/")]
