# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The suites of `make test`. Each is a function that yields an Outcome for each of its tests."""
