# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Throw-away QEMU guests that see this machine's files and load our modules."""

from .cluster import boot
from .errors import CommandFailed, CommandTimedOut, GuestHung, KernelComplaint, LabError
from .guest import Guest
from .job import Job, Result
from .kernel import KERNELS, STOCK_KERNELS
from .paths import BUILD, ROOT

__all__ = [
    "BUILD", "KERNELS", "ROOT", "STOCK_KERNELS", "CommandFailed", "CommandTimedOut", "Guest",
    "GuestHung", "Job", "KernelComplaint", "LabError", "Result", "boot",
]
