# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What the lab's programs have in common."""

import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from . import host
from .errors import LabError, WrongUsage

WRONG_USAGE = 2
LAB_FAILED = 125
INTERRUPTED = 130


def end_on_signals() -> None:
    """Make SIGTERM and SIGHUP unwind as Ctrl-C does, which ends guests and builds."""
    for ending in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(ending) != signal.SIG_IGN:  # as under nohup
            signal.signal(ending, signal.default_int_handler)


def exit_with(main: Callable[[], int]) -> NoReturn:
    """Run a program of the lab; a failure is a message, not a traceback."""
    end_on_signals()
    try:
        sys.exit(main())
    except LabError as error:
        host.say("\n".join([str(error), *getattr(error, "__notes__", ())]))
        sys.exit(WRONG_USAGE if isinstance(error, WrongUsage) else LAB_FAILED)
    except OSError as error:  # such as a tool that is not installed
        host.say(str(error))
        sys.exit(LAB_FAILED)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
