# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Where things are in the checkout."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
ROOT = PACKAGE.parent.parent
BUILD = ROOT / "build"
