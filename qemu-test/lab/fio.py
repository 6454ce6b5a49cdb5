# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""fio, as a check that a disk or a file keeps what is written to it."""

import json

from .errors import LabError
from .topology import End

SIZE = 8 << 20


def verify(end: End, path: str, options: str = "") -> None:
    """The seed is fixed, so a run with --verify_only reads what an earlier one wrote."""
    report = end.run(
        f"fio --name=check --filename={path} --size={SIZE} --direct=1 --ioengine=libaio "
        "--iodepth=16 --rw=randwrite --bsrange=512-256k --verify=crc32c --verify_state_save=0 "
        f"--output-format=json {options}", timeout=120).stdout
    [job] = json.loads(report)["jobs"]
    if job["error"] or job["read"]["io_bytes"] <= SIZE * 7 // 8:
        raise LabError(f"fio did not verify {path}:\n{report}")
