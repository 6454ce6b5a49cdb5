// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The port's counters, kept for each CPU and summed for `rdma statistic`. */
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

static int rxe_get_stats(struct ib_device *ib, struct rdma_hw_stats *stats, u32 port, int index)
{
	int counter;

	for (counter = 0; counter < RXE_COUNTER_COUNT; counter++)
		stats->value[counter] = rxe_counter_total(to_rxe(ib), counter);
	return RXE_COUNTER_COUNT;
}

void rxe_host_count(struct rxe_host_device *rxe, enum rxe_counter counter, u32 amount)
{
	this_cpu_add(rxe->counts->of[counter], amount);
}

const struct ib_device_ops rxe_counter_ops = {
	.alloc_hw_port_stats = rxe_alloc_port_stats,
	.get_hw_stats = rxe_get_stats,
};
