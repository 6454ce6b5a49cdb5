# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The stock driver, with the CRC that it has on a real x86 kernel.

User-Mode Linux computes crc32_le() from tables. The module in this folder offers the kernel's
own vector code under another name, and a copy of the stock module is made to call that.
"""

import shutil
from pathlib import Path

from .. import host, modules
from ..kernel import Kernel
from ..paths import BUILD


def build(kernel: Kernel, destination: Path) -> None:
    """Leave vector_crc.ko and that rdma_rxe.ko in `destination`."""
    tree = BUILD / "vector_crc"
    shutil.copytree(Path(__file__).parent, tree, dirs_exist_ok=True)
    host.run("make", "-C", kernel.headers, "ARCH=um", f"M={tree}", root=kernel.builder)
    shutil.copy(tree / "vector_crc.ko", destination)
    [stock] = (each for each in modules.stock(kernel) if each.name.startswith("rdma_rxe"))
    host.run("objcopy", "--redefine-sym", "crc32_le=vector_crc32_le", stock,
             destination / stock.name, root=kernel.builder)
