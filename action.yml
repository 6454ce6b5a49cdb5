# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
---
name: Soft-RoCE device
description: Build and load rxepp's rdma_rxe, and give the runner an RDMA device.
inputs:
  interface:
    description: The network interface. By default, that of the default route.
    default: ""
  device:
    description: The name of the RDMA device.
    default: rxe0
runs:
  using: composite
  steps:
    - shell: bash
      env:
        INTERFACE: ${{ inputs.interface }}
        DEVICE: ${{ inputs.device }}
      run: sudo "$GITHUB_ACTION_PATH/scripts/add-rxe" "$INTERFACE" "$DEVICE"
