// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What this CPU has for CRCs and copies. */
#include "rxe.h"

#ifdef CONFIG_X86_64
#include <asm/cpufeature.h>
#include <asm/fpu/api.h>

/* CPUID names the instructions even where a hypervisor has not enabled their registers. */
static enum rxe_simd rxe_widest_simd(void)
{
	if (!cpu_feature_enabled(X86_FEATURE_VPCLMULQDQ) || !cpu_feature_enabled(X86_FEATURE_AVX2) ||
	    !cpu_has_xfeatures(XFEATURE_MASK_SSE | XFEATURE_MASK_YMM, NULL))
		return RXE_SIMD_PCLMULQDQ;
	if (!cpu_feature_enabled(X86_FEATURE_AVX512VL) ||
	    !cpu_has_xfeatures(XFEATURE_MASK_AVX512, NULL))
		return RXE_SIMD_VPCLMULQDQ_256;
	return RXE_SIMD_VPCLMULQDQ_512;
}

enum rxe_simd rxe_host_simd_begin(void)
{
	/* A softirq may have interrupted someone else's use of it. */
	if (!cpu_feature_enabled(X86_FEATURE_PCLMULQDQ) || !irq_fpu_usable())
		return RXE_SIMD_NONE;

	kernel_fpu_begin();
	return rxe_widest_simd();
}

void rxe_host_simd_end(void)
{
	kernel_fpu_end();
}

bool rxe_host_has_fast_strings(void)
{
	return cpu_feature_enabled(X86_FEATURE_ERMS);
}
#else
enum rxe_simd rxe_host_simd_begin(void)
{
#ifdef CONFIG_ARM64
	if (cpu_have_named_feature(CRC32))
		return RXE_SIMD_ARM64_CRC32;
#endif
	return RXE_SIMD_NONE;
}

void rxe_host_simd_end(void)
{
}
#endif
