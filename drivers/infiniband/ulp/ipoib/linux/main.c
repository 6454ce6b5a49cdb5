// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The module and its parameters. */
#include <linux/log2.h>
#include <linux/module.h>

#include <kxx/host_linux.h>

#include "ipoib.h"

#define IPOIB_MIN_SEND_QUEUE	128
#define IPOIB_MIN_RECV_QUEUE	2
#define IPOIB_MAX_QUEUE		8192

struct ipoib_params ipoib_params = {
	.accel = true,
	.qkey = 0x0b1b,
	.send_queue_size = 128,
	.recv_queue_size = 256,
	.max_nonsrq_conn_qp = 128,
};

#define IPOIB_PARAM(name, type, mode, text)			\
	module_param_named(name, ipoib_params.name, type, mode);	\
	MODULE_PARM_DESC(name, text)

IPOIB_PARAM(accel, bool, 0644, "Use the provider's own data path, if it has one (default: Y)");
IPOIB_PARAM(auto_create, bool, 0644, "Make an ibN for each RoCE port (default: N)");
IPOIB_PARAM(qkey, hexint, 0444, "The Q_Key of every link (default: 0xb1b)");
IPOIB_PARAM(send_queue_size, int, 0444, "Packets in a send queue, 128 to 8192 (default: 128)");
IPOIB_PARAM(recv_queue_size, int, 0444, "Packets in a receive queue, 2 to 8192 (default: 256)");
IPOIB_PARAM(max_nonsrq_conn_qp, uint, 0444, "Connections that an interface accepts (default: 128)");
IPOIB_PARAM(debug_level, int, 0644, "If above 0, log paths, connections and drops");
IPOIB_PARAM(mcast_debug_level, int, 0644, "If above 0, log multicast joins and leaves");

static void __init ipoib_round_queue_size(int *size, int least)
{
	*size = roundup_pow_of_two(clamp(*size, least, IPOIB_MAX_QUEUE));
}

static int __init ipoib_init(void)
{
	int err;

	ipoib_round_queue_size(&ipoib_params.send_queue_size, IPOIB_MIN_SEND_QUEUE);
	ipoib_round_queue_size(&ipoib_params.recv_queue_size, IPOIB_MIN_RECV_QUEUE);

	err = ipoib_watch_start();
	if (err)
		return err;

	err = ib_register_client(&ipoib_client);
	if (err)
		goto stop_watch;

	err = rtnl_link_register(&ipoib_link_ops);
	if (err)
		goto unregister_client;
	return 0;

unregister_client:
	ib_unregister_client(&ipoib_client);
stop_watch:
	ipoib_watch_stop();
	return err;
}

static void __exit ipoib_exit(void)
{
	rtnl_link_unregister(&ipoib_link_ops);
	ib_unregister_client(&ipoib_client);
	ipoib_watch_stop();
}

module_init(ipoib_init);
module_exit(ipoib_exit);

MODULE_DESCRIPTION("IP over InfiniBand on RoCE ports, with no subnet manager");
MODULE_VERSION(RXEPP_VERSION);
MODULE_LICENSE("Dual BSD/GPL");
MODULE_ALIAS_RTNL_LINK("ipoib");
