// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The module's parameters. */
#include <linux/log2.h>
#include <linux/module.h>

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
IPOIB_PARAM(qkey, hexint, 0444, "The Q_Key of every link on RoCE (default: 0xb1b)");
IPOIB_PARAM(send_queue_size, int, 0444, "Packets in a send queue, 128 to 8192 (default: 128)");
IPOIB_PARAM(recv_queue_size, int, 0444, "Packets in a receive queue, 2 to 8192 (default: 256)");
IPOIB_PARAM(max_nonsrq_conn_qp, uint, 0444, "Connections that an interface accepts (default: 128)");
IPOIB_PARAM(debug_level, int, 0644, "If above 0, log paths, connections and drops");
IPOIB_PARAM(mcast_debug_level, int, 0644, "If above 0, log multicast joins and leaves");

static void __init ipoib_round_queue_size(int *size, int least)
{
	*size = roundup_pow_of_two(clamp(*size, least, IPOIB_MAX_QUEUE));
}

void __init ipoib_params_check(void)
{
	ipoib_round_queue_size(&ipoib_params.send_queue_size, IPOIB_MIN_SEND_QUEUE);
	ipoib_round_queue_size(&ipoib_params.recv_queue_size, IPOIB_MIN_RECV_QUEUE);
}
