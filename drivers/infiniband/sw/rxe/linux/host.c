// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Time, contexts and tracepoints, for the core. */
#include <linux/random.h>

#include <kxx/host_linux.h>

#include "rxe.h"

#define CREATE_TRACE_POINTS
#include "rxe_trace.h"

static_assert(!IS_ENABLED(CONFIG_PREEMPT_RT), "the core spins for users that cannot be preempted");

static DEFINE_PER_CPU(bool, rxe_running);

u64 rxe_host_now(void)
{
	return ktime_get_ns();
}

u32 rxe_host_coarse_milliseconds(void)
{
	return ktime_to_ms(ktime_get_coarse());
}

u32 rxe_host_random(void)
{
	return get_random_u32();
}

/* The section spans two calls from C++, where sparse cannot follow it. */
bool rxe_host_enter(void)
{
	if (in_hardirq() || irqs_disabled())
		return false;

	local_bh_disable();
	if (__this_cpu_read(rxe_running)) {
		local_bh_enable();
		return false;
	}
	__this_cpu_write(rxe_running, true);
	rcu_read_lock();
	__release(RCU);
	return true;
}

void rxe_host_leave(void)
{
	rxe_route_end_turn();
	__acquire(RCU);
	rcu_read_unlock();
	__this_cpu_write(rxe_running, false);
	local_bh_enable();
}

bool rxe_host_tracing_packets(void)
{
	return trace_rxe_packet_enabled();
}

void rxe_host_trace_packet(struct rxe_host_device *rxe, bool sent, u8 opcode, u32 dest_qpn,
			   u32 psn, u32 payload_bytes)
{
	trace_rxe_packet(&rxe->ib, sent, opcode, dest_qpn, psn, payload_bytes);
}

void rxe_host_trace_completion(struct rxe_host_device *rxe,
			       const struct rxe_abi_completion *completion)
{
	trace_rxe_completion(&rxe->ib, completion);
}

void rxe_host_trace_state(struct rxe_host_device *rxe, u32 qpn, enum rxe_qp_state from,
			  enum rxe_qp_state to)
{
	trace_rxe_qp_state(&rxe->ib, qpn, from, to);
}
