// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <linux/timer.h>

#ifdef HAVE_TIMER_DELETE_SYNC
DECLARED(timer_delete_sync);
#else
DECLARED(del_timer_sync);
UNDECLARED(timer_delete_sync);
#endif
