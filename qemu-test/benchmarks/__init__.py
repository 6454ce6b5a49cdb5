# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What `make bench` measures, and how it shows the figures. docs/performance.md has the method."""
