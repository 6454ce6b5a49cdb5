# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The ways in which a run fails."""


class LabError(Exception):
    """A failure whose message is fit to show to the user."""


class WrongUsage(LabError):
    """A mistake in the command line that only a guest could find."""


class CommandFailed(LabError):
    """A command in a guest ended with a non-zero status."""


class CommandTimedOut(LabError):
    """A command in a guest overran its time limit and was killed."""


class KernelComplaint(LabError):
    """A guest's kernel warned, crashed or leaked."""


class GuestHung(LabError):
    """A guest stopped answering, or could not kill a command."""
