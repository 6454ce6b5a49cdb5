// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The module and its parameters. */
#include <linux/module.h>

#include <kxx/host_linux.h>

#include "eipoib.h"

unsigned int eipoib_max_vifs = 32;
unsigned int eipoib_ageing_time = 300;

static int eipoib_set_max_vifs(const char *value, const struct kernel_param *param)
{
	return param_set_uint_minmax(value, param, 1, EIPOIB_MAX_STATIONS);
}

static int eipoib_set_ageing_time(const char *value, const struct kernel_param *param)
{
	return param_set_uint_minmax(value, param, EIPOIB_MIN_AGEING, EIPOIB_MAX_AGEING);
}

module_param_call(max_vifs, eipoib_set_max_vifs, param_get_uint, &eipoib_max_vifs, 0644);
MODULE_PARM_DESC(max_vifs, "Stations that a new interface serves, 1 to 128 (default: 32)");
module_param_call(ageing_time, eipoib_set_ageing_time, param_get_uint, &eipoib_ageing_time, 0644);
MODULE_PARM_DESC(ageing_time, "Seconds until it forgets one that has gone, 6 to 86400 (default: 300)");

static int __init eipoib_init(void)
{
	int err;

	err = eipoib_service_start();
	if (err)
		return err;

	err = rtnl_link_register(&eipoib_link_ops);
	if (err)
		eipoib_service_stop();
	return err;
}

static void __exit eipoib_exit(void)
{
	rtnl_link_unregister(&eipoib_link_ops);
	eipoib_service_stop();
}

module_init(eipoib_init);
module_exit(eipoib_exit);

MODULE_DESCRIPTION("An Ethernet interface on an IPoIB one, for bridges and virtual machines");
MODULE_VERSION(RXEPP_VERSION);
MODULE_LICENSE("Dual BSD/GPL");
MODULE_ALIAS_RTNL_LINK("eipoib");
