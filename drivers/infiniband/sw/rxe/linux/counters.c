// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The port's counters, kept for each CPU and summed for `rdma statistic` and the agents. */
#include <rdma/ib_mad.h>

#include "rxe.h"

u64 rxe_counter_total(const struct rxe_host_device *rxe, enum rxe_counter counter)
{
	u64 total = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		total += READ_ONCE(per_cpu_ptr(rxe->counts, cpu)->of[counter]);
	return total;
}

static struct rdma_hw_stats *rxe_alloc_port_stats(struct ib_device *ib, u32 port)
{
	static const struct rdma_stat_desc descriptions[] = {
#define RXE_DESCRIBE(constant, text) [RXE_##constant].name = #text,
		RXE_COUNTERS(RXE_DESCRIBE)
#undef RXE_DESCRIBE
	};

	return rdma_alloc_hw_stats_struct(descriptions, RXE_COUNTER_COUNT,
					  RDMA_HW_STATS_DEFAULT_LIFESPAN);
}

void rxe_sum_counters(const struct rxe_host_device *rxe, u64 *totals)
{
	int counter;

	for (counter = 0; counter < RXE_COUNTER_COUNT; counter++)
		totals[counter] = rxe_counter_total(rxe, counter);
}

static int rxe_get_stats(struct ib_device *ib, struct rdma_hw_stats *stats, u32 port, int index)
{
	rxe_sum_counters(to_rxe(ib), stats->value);
	return RXE_COUNTER_COUNT;
}

static_assert(sizeof(struct ib_mad) == RXE_MAD_BYTES);

/* Every MAD that arrives comes here first, and so does a read in ports/1/counters/. */
static int rxe_process_mad(struct ib_device *ib, int flags, u32 port, const struct ib_wc *wc,
			   const struct ib_grh *grh, const struct ib_mad *request,
			   struct ib_mad *response, size_t *response_bytes, u16 *pkey_index)
{
	struct rxe_host_device *rxe = to_rxe(ib);
	struct rxe_counts counts;
	bool is_answered;

	if (!rxe_core_is_for_agent(rxe->subnet.port, (const u8 *)request))
		return IB_MAD_RESULT_SUCCESS;

	rxe_sum_counters(rxe, counts.of);
	is_answered = rxe_core_answer_mad(rxe->subnet.port, (const u8 *)request, &counts,
					  (u8 *)response);
	if (rxe_is_infiniband(rxe))
		rxe_subnet_kick(rxe);
	return IB_MAD_RESULT_SUCCESS | (is_answered ? IB_MAD_RESULT_REPLY : IB_MAD_RESULT_CONSUMED);
}

void rxe_host_count(struct rxe_host_device *rxe, enum rxe_counter counter, u32 amount)
{
	this_cpu_add(rxe->counts->of[counter], amount);
}

const struct ib_device_ops rxe_counter_ops = {
	.alloc_hw_port_stats = rxe_alloc_port_stats,
	.get_hw_stats = rxe_get_stats,
	.process_mad = rxe_process_mad,
};
