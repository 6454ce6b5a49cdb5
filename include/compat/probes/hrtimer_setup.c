// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <linux/hrtimer.h>

#ifdef HAVE_HRTIMER_SETUP
DECLARED(hrtimer_setup);
#else
DECLARED(hrtimer_init);
#endif
