// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The consumer of kunit/old_verbs/, for kernels without KUnit. Loading it runs every case. */
#include <linux/module.h>

#include "consumer.h"

/* A line for each case: "name: ok", or "name: " and what failed. */
static char results[PAGE_SIZE];
module_param_string(results, results, sizeof(results), 0444);

static void __init report(const char *name, const char *failures)
{
	size_t used = strlen(results);

	snprintf(results + used, sizeof(results) - used, "%s: %s\n", name, failures ?: "ok");
}

#define RUN(name) report(#name, run_case(case_##name));

static int __init old_verbs_init(void)
{
	FOR_EACH_CASE(RUN)
	return 0;
}
module_init(old_verbs_init);

static void __exit old_verbs_exit(void)
{
}
module_exit(old_verbs_exit);
