# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
pytest_plugins = ["lab.fixtures"]
