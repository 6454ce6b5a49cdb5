# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Where things are, in a checkout or in the installed package."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
ROOT = PACKAGE.parent.parent

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "rxepp")
BUILD = ROOT / "build" if (ROOT / "tests").exists() else CACHE / "lab"
