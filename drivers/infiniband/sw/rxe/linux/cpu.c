// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What this CPU has for CRCs and copies. */
#include "rxe.h"

#ifdef CONFIG_X86_64
#include <asm/cpufeature.h>
#include <asm/fpu/api.h>

#ifdef CONFIG_UML
/* Its features are those that its host has enabled, and its host saves the registers. */
#define rxe_cpu_has(feature)	boot_cpu_has(X86_FEATURE_##feature)
#define rxe_has_registers(set)	true
#else
#define rxe_cpu_has(feature)	cpu_feature_enabled(X86_FEATURE_##feature)
#define rxe_has_registers(set)	cpu_has_xfeatures(XFEATURE_MASK_##set, NULL)
#endif

/* CPUID names the instructions even where a hypervisor has not enabled their registers. */
static enum rxe_simd rxe_widest_simd(void)
{
	if (!rxe_cpu_has(VPCLMULQDQ) || !rxe_cpu_has(AVX2) || !rxe_has_registers(YMM))
		return RXE_SIMD_PCLMULQDQ;
	if (!rxe_cpu_has(AVX512VL) || !rxe_has_registers(AVX512))
		return RXE_SIMD_VPCLMULQDQ_256;
	return RXE_SIMD_VPCLMULQDQ_512;
}

enum rxe_simd rxe_host_simd_begin(void)
{
	/* A softirq may have interrupted someone else's use of it. */
	if (!rxe_cpu_has(PCLMULQDQ) || !irq_fpu_usable())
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
	return rxe_cpu_has(ERMS);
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
