// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The module. */
#include <linux/module.h>

#include <kxx/host_linux.h>

#include "ipoib.h"

static int __init ipoib_init(void)
{
	int err;

	ipoib_params_check();
	err = ipoib_watch_start();
	if (err)
		return err;

	ib_sa_register_client(&ipoib_sa_client);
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
	ib_sa_unregister_client(&ipoib_sa_client);
	ipoib_watch_stop();
	return err;
}

static void __exit ipoib_exit(void)
{
	rtnl_link_unregister(&ipoib_link_ops);
	ib_unregister_client(&ipoib_client);
	ib_sa_unregister_client(&ipoib_sa_client);
	ipoib_watch_stop();
}

module_init(ipoib_init);
module_exit(ipoib_exit);

MODULE_DESCRIPTION("IP over InfiniBand, on RoCE ports too");
MODULE_VERSION(RXEPP_VERSION);
MODULE_LICENSE("Dual BSD/GPL");
MODULE_ALIAS_RTNL_LINK("ipoib");
