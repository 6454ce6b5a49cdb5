// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <linux/workqueue.h>

#ifdef HAVE_SYSTEM_DFL_WQ
DECLARED(system_dfl_wq);
#else
DECLARED(system_unbound_wq);
UNDECLARED(system_dfl_wq);
#endif
