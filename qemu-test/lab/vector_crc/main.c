// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* crc32_le() by the widest of the kernel's x86 engines that this CPU has. */
#include <asm/cpufeature.h>
#include <linux/crc32.h>
#include <linux/module.h>
#include <linux/random.h>

#include <crc-pclmul-consts.h>

#define SHORTEST 16	/* bytes that an engine takes */

typedef u32 engine_t(u32 crc, const u8 *data, size_t bytes, const void *factors);
engine_t crc32_lsb_pclmul_sse, crc32_lsb_vpclmul_avx2, crc32_lsb_vpclmul_avx512;
u32 vector_crc32_le(u32 crc, const void *data, size_t bytes);

static engine_t *engine;

u32 vector_crc32_le(u32 crc, const void *data, size_t bytes)
{
	if (!engine || bytes < SHORTEST)
		return crc32_le(crc, data, bytes);
	return engine(crc, data, bytes, crc32_lsb_0xedb88320_consts.fold_across_128_bits_consts);
}
EXPORT_SYMBOL(vector_crc32_le);

static int __init vector_crc_init(void)
{
	static u8 sample[1500];

	if (boot_cpu_has(X86_FEATURE_VPCLMULQDQ) && boot_cpu_has(X86_FEATURE_AVX512BW) &&
	    boot_cpu_has(X86_FEATURE_AVX512VL))
		engine = crc32_lsb_vpclmul_avx512;
	else if (boot_cpu_has(X86_FEATURE_VPCLMULQDQ) && boot_cpu_has(X86_FEATURE_AVX2))
		engine = crc32_lsb_vpclmul_avx2;
	else if (boot_cpu_has(X86_FEATURE_PCLMULQDQ))
		engine = crc32_lsb_pclmul_sse;
	pr_info("the stock driver's CRC is %ps\n", engine ?: (void *)crc32_le);

	/* Two stock drivers would agree on a wrong CRC. */
	get_random_bytes(sample, sizeof(sample));
	if (vector_crc32_le(~0, sample, sizeof(sample)) != crc32_le(~0, sample, sizeof(sample)))
		return -EBADMSG;
	return 0;
}
module_init(vector_crc_init);

MODULE_DESCRIPTION("The kernel's vector CRC-32, for User-Mode Linux");
MODULE_LICENSE("Dual BSD/GPL");
