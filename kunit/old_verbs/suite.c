// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The consumer's cases as a KUnit suite. */
#include <kunit/test.h>

#include "consumer.h"

#define DEFINE_TEST(name)					\
static void name(struct kunit *test)				\
{								\
	const char *failures = run_case(case_##name);		\
								\
	KUNIT_EXPECT_NULL_MSG(test, failures, "%s", failures);	\
}
#define LIST_TEST(name) KUNIT_CASE(name),

FOR_EACH_CASE(DEFINE_TEST)

static struct kunit_case old_verbs_cases[] = {
	FOR_EACH_CASE(LIST_TEST)
	{}
};

static struct kunit_suite old_verbs_suite = {
	.name = "old_verbs",
	.test_cases = old_verbs_cases,
};

kunit_test_suite(old_verbs_suite);
