// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Each CRC engine that this CPU has, on the kernel's stack and FPU, against the kernel's CRC-32. */
#include <asm/fpu/api.h>
#include <kunit/test.h>
#include <linux/crc32.h>
#include <linux/random.h>

#include "crc.h"

#define LONGEST 600

static void check_engine(struct kunit *test, enum rxe_simd engine)
{
	u8 *from = kunit_kmalloc(test, LONGEST, GFP_KERNEL);
	u8 *to = kunit_kmalloc(test, LONGEST, GFP_KERNEL);
	size_t bytes;

	KUNIT_ASSERT_TRUE(test, from && to);
	get_random_bytes(from, LONGEST);
	/* Both end where their allocation does, so KASAN sees any overrun. */
	for (bytes = 0; bytes <= LONGEST; bytes++) {
		size_t start = LONGEST - bytes;
		u32 state = get_random_u32();
		u32 alone, copied;

		memset(to, 0, LONGEST);
		kernel_fpu_begin();
		alone = crc_with(engine, state, NULL, from + start, bytes);
		copied = crc_with(engine, state, to + start, from + start, bytes);
		kernel_fpu_end();
		KUNIT_ASSERT_EQ_MSG(test, alone, crc32_le(state, from + start, bytes), "%zu", bytes);
		KUNIT_ASSERT_EQ_MSG(test, copied, alone, "%zu", bytes);
		KUNIT_ASSERT_EQ_MSG(test, memcmp(to + start, from + start, bytes), 0, "%zu", bytes);
	}
}

static void portable(struct kunit *test)
{
	check_engine(test, RXE_SIMD_NONE);
}

static void pclmulqdq(struct kunit *test)
{
	if (!boot_cpu_has(X86_FEATURE_PCLMULQDQ))
		kunit_skip(test, "the CPU lacks it");
	check_engine(test, RXE_SIMD_PCLMULQDQ);
}

static void vpclmulqdq_256(struct kunit *test)
{
	if (!boot_cpu_has(X86_FEATURE_VPCLMULQDQ) || !boot_cpu_has(X86_FEATURE_AVX2))
		kunit_skip(test, "the CPU lacks it");
	check_engine(test, RXE_SIMD_VPCLMULQDQ_256);
}

static void vpclmulqdq_512(struct kunit *test)
{
	if (!boot_cpu_has(X86_FEATURE_VPCLMULQDQ) || !boot_cpu_has(X86_FEATURE_AVX512VL))
		kunit_skip(test, "the CPU lacks it");
	check_engine(test, RXE_SIMD_VPCLMULQDQ_512);
}

static struct kunit_case rxe_crc_cases[] = {
	KUNIT_CASE(portable),
	KUNIT_CASE(pclmulqdq),
	KUNIT_CASE(vpclmulqdq_256),
	KUNIT_CASE(vpclmulqdq_512),
	{}
};

static struct kunit_suite rxe_crc_suite = {
	.name = "rxe_crc",
	.test_cases = rxe_crc_cases,
};

kunit_test_suite(rxe_crc_suite);
