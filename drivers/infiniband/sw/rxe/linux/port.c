// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The one port, as far as RoCE (roce.c) and InfiniBand (subnet.c) agree. */
#include <rdma/ib_ipoib_accel_ops.h>

#include "rxe.h"

void rxe_port_event(struct ib_device *ib, enum ib_event_type type)
{
	struct ib_event event = {
		.device = ib,
		.element.port_num = RXE_PORT,
		.event = type,
	};

	if (!ib_device_try_get(ib))
		return;
	ib_dispatch_event(&event);
	ib_device_put(ib);
}

bool rxe_port_has_carrier(const struct rxe_host_device *rxe)
{
	const struct net_device *netdev = READ_ONCE(rxe->netdev);

	return netif_running(netdev) && netif_carrier_ok(netdev) &&
	       !READ_ONCE(rxe->faults.port_is_down);
}

/* Under RTNL, when the interface has changed. */
void rxe_port_refresh(struct rxe_host_device *rxe)
{
	if (rxe_is_infiniband(rxe))
		rxe_subnet_kick(rxe);
	else
		rxe_roce_refresh(rxe);
}

static int rxe_query_pkey(struct ib_device *ib, u32 port, u16 index, u16 *pkey)
{
	if (index >= RXE_MAX_PKEYS)
		return -EINVAL;
	*pkey = rxe_core_pkey(to_rxe(ib)->core, index);
	return 0;
}

static int rxe_get_netdev_params(struct ib_device *ib, u32 port, enum rdma_netdev_t type,
				 struct rdma_netdev_alloc_params *params)
{
	if (type == RDMA_NETDEV_PKEY_TABLE && !rxe_is_infiniband(to_rxe(ib)))
		params->param = (void *)&rxe_pkey_table;
	else if (type == RDMA_NETDEV_IPOIB_ACCEL)
		params->param = (void *)&rxe_ipoib_ops;
	else
		return -EOPNOTSUPP;
	return 0;
}

const struct ib_device_ops rxe_port_ops = {
	.query_pkey = rxe_query_pkey,
	.rdma_netdev_get_params = rxe_get_netdev_params,
};
