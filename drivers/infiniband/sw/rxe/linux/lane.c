// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A sender's batches stay in order when it changes CPU. Two things in the stack
 * depend on the CPU:
 *
 * XPS picks the transmit queue by it. So a batch names a CPU that depends only
 * on its UDP source port.
 *
 * A veth, a macvlan and the loopback interface leave a packet in the sending
 * CPU's backlog, and one CPU's backlog can overtake another's. So while the
 * backlog that took a sender's last batch has not been empty, further batches
 * are relayed to that CPU and sent from there. RFS moves a flow with the same
 * care. A NIC uses no backlog, so there a batch is relayed only when other
 * traffic happens to keep one busy.
 *
 * The relay runs as a softirq, like the backlog that it feeds. A thread could be
 * kept waiting by a real-time process that polls its CQ on that CPU.
 */
#include <linux/interrupt.h>
#include <net/ip.h>
#include <net/ipv6.h>
#include <net/udp.h>

#include "rxe.h"

enum rxe_lane_state {
	RXE_LANE_CLEAR,
	RXE_LANE_IN_BACKLOG,	/* its mark is the relay's round */
	RXE_LANE_IN_RELAY,	/* its mark is the relay's count of batches taken */
};

struct rxe_relay {
	struct sk_buff_head queue;
	call_single_data_t call;
	struct tasklet_struct tasklet;
	u32 taken;	/* under the queue's lock */
	u32 sent;
	u32 round;	/* grows whenever a batch finds this CPU's backlog empty */
};

static DEFINE_PER_CPU(struct rxe_relay, rxe_relays);

/* Until the last packet in it has been delivered, not just dequeued. */
static bool rxe_backlog_is_busy(int cpu)
{
	return test_bit(NAPI_STATE_SCHED, &per_cpu(softnet_data, cpu).backlog.state);
}

static int rxe_send_here(struct sk_buff *skb)
{
	struct net *net = dev_net(skb_dst(skb)->dev);

	if (!rxe_backlog_is_busy(smp_processor_id()))
		this_cpu_inc(rxe_relays.round);
#ifdef CONFIG_XPS
	skb->sender_cpu = 1 + ntohs(udp_hdr(skb)->source) % nr_cpu_ids;
#endif
	if (skb->protocol == htons(ETH_P_IP))
		return ip_local_out(net, NULL, skb);
	return ip6_local_out(net, NULL, skb);
}

static void rxe_relay_run(struct tasklet_struct *tasklet)
{
	struct rxe_relay *relay = from_tasklet(relay, tasklet, tasklet);
	unsigned int budget = NAPI_POLL_WEIGHT;
	struct sk_buff *skb;

	rcu_read_lock();
	while (budget && (skb = skb_dequeue(&relay->queue))) {
		rxe_send_here(skb);
		/* Whoever sees the count finds the batch in the backlog, and its round. */
		smp_store_release(&relay->sent, relay->sent + 1);
		budget--;
	}
	rcu_read_unlock();
	if (!budget)
		tasklet_schedule(tasklet);
}

static void rxe_relay_start(void *tasklet)
{
	tasklet_schedule(tasklet);
}

static void rxe_relay(struct rxe_lane *lane, struct sk_buff *skb)
{
	struct rxe_relay *relay = per_cpu_ptr(&rxe_relays, lane->cpu);
	unsigned long flags;

	spin_lock_irqsave(&relay->queue.lock, flags);
	__skb_queue_tail(&relay->queue, skb);
	lane->mark = ++relay->taken;
	/* A CPU that has gone offline has no backlog to overtake. */
	if (skb_queue_len(&relay->queue) == 1 &&
	    smp_call_function_single_async(lane->cpu, &relay->call) == -ENXIO)
		tasklet_schedule(&relay->tasklet);
	spin_unlock_irqrestore(&relay->queue.lock, flags);
	lane->state = RXE_LANE_IN_RELAY;
}

/* Whether a batch that is sent from this CPU could overtake the lane's last. */
static bool rxe_could_overtake(struct rxe_lane *lane)
{
	struct rxe_relay *relay = per_cpu_ptr(&rxe_relays, lane->cpu);

	if (lane->state == RXE_LANE_IN_RELAY) {
		/* Pairs with the store in rxe_relay_run(). */
		if ((s32)(smp_load_acquire(&relay->sent) - lane->mark) < 0)
			return true;
		lane->state = RXE_LANE_IN_BACKLOG;
		lane->mark = READ_ONCE(relay->round);
	}
	return lane->state == RXE_LANE_IN_BACKLOG && lane->cpu != smp_processor_id() &&
	       lane->mark == READ_ONCE(relay->round) && rxe_backlog_is_busy(lane->cpu);
}

/* Call with bottom halves off. Returns what ip_local_out() does, or zero if that comes later. */
int rxe_lane_send(struct rxe_lane *lane, struct sk_buff *skb)
{
	int result;

	if (rxe_could_overtake(lane)) {
		rxe_relay(lane, skb);
		return 0;
	}
	result = rxe_send_here(skb);
	lane->cpu = smp_processor_id();
	lane->mark = this_cpu_read(rxe_relays.round);
	lane->state = rxe_backlog_is_busy(lane->cpu) ? RXE_LANE_IN_BACKLOG : RXE_LANE_CLEAR;
	return result;
}

void rxe_lane_init(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct rxe_relay *relay = per_cpu_ptr(&rxe_relays, cpu);

		skb_queue_head_init(&relay->queue);
		INIT_CSD(&relay->call, rxe_relay_start, &relay->tasklet);
		tasklet_setup(&relay->tasklet, rxe_relay_run);
	}
}

void rxe_lane_exit(void)
{
	int cpu;

	/* Each CPU takes its calls in order, so none of ours is left after this one. */
	kick_all_cpus_sync();
	for_each_possible_cpu(cpu) {
		struct rxe_relay *relay = per_cpu_ptr(&rxe_relays, cpu);

		skb_queue_purge(&relay->queue);
		tasklet_kill(&relay->tasklet);
	}
}
