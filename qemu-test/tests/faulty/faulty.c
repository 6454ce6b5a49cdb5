// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A module with bugs to order, which shows that the debug kernel and the runner catch them. */

#include <linux/module.h>
#include <linux/slab.h>

static bool overrun;
module_param(overrun, bool, 0);
MODULE_PARM_DESC(overrun, "Write past a buffer, besides leaking it");

static int __init faulty_init(void)
{
	/* Several, since a stale pointer on a stack can hide one from kmemleak. */
	for (int i = 0; i < 16; i++) {
		char *buffer = kzalloc(100, GFP_KERNEL);

		if (!buffer)
			return -ENOMEM;
		OPTIMIZER_HIDE_VAR(buffer);
		buffer[overrun ? 100 : 0] = 1;
	}
	return 0;
}

static void __exit faulty_exit(void)
{
}

module_init(faulty_init);
module_exit(faulty_exit);
MODULE_DESCRIPTION("Deliberate bugs");
MODULE_LICENSE("Dual BSD/GPL");
