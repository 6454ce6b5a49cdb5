/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Every bound on what a consumer or a peer can make a device hold. docs/limits.md
 * says what happens past each. The figures of a policy are with its owner.
 */
#ifndef RXE_LIMITS_H
#define RXE_LIMITS_H

enum rxe_limits {
	/* Of a device. */
	RXE_MAX_PD = 1 << 20,
	RXE_MAX_QP = 1 << 20,
	RXE_MAX_CQ = 1 << 20,
	RXE_MAX_SRQ = 1 << 20,
	RXE_MAX_AH = 1 << 20,
	RXE_MAX_MR = 1 << 19,
	RXE_MAX_MW = 1 << 19,
	RXE_MAX_GROUPS = 8192,
	RXE_MAX_GROUP_MEMBERS = 56,
	RXE_MAX_GIDS = 1024,
	RXE_MAX_GUIDS = 8,		/* which make the GIDs of an InfiniBand port */
	RXE_MAX_PKEYS = 64,
	RXE_MAX_MTU = 4096,

	/* Of a queue. */
	RXE_MAX_WR = 1 << 20,
	RXE_MAX_CQE = (1 << 22) - 1,
	RXE_MAX_SENDS_UNDER_WAY = 256,	/* however deep the ring */
	RXE_MAX_RD_ATOMIC = 128,
	RXE_MAX_WINDOW = 16384,		/* unacknowledged packets */
	RXE_MAX_RESIZE_BYTES = 8 << 20,	/* of entries, which move with interrupts off */

	/* Of a request. */
	RXE_MAX_SGE = 32,
	RXE_MAX_INLINE = 512,
	RXE_MAX_FAST_REG_PAGES = 512,

	/* With its Ethernet, VLAN, IPv6 and UDP headers, a batch stays under 64 KiB. */
	RXE_MAX_BATCH_BYTES = 65400,
	RXE_MAX_BATCH_PACKETS = 64,	/* what every supported kernel's UDP will split */

	/* Bytes of memory that received packets hold while they wait. */
	RXE_ASSURED_QP_BACKLOG = 128 << 10,	/* whatever other QPs hold */
	RXE_MAX_QP_BACKLOG = 8 << 20,
	RXE_MAX_DEVICE_BACKLOG = 128 << 20,
	RXE_MAX_KEPT_REACH = 2048,	/* PSNs past a gap */

	/* Of on-demand paging. */
	RXE_MAX_PREFETCHES = 1024,	/* of a region, in the background */
	RXE_MAX_FAULT_PAGERS = 512,	/* threads, of which only some may sleep */
	RXE_MAX_PREFETCH_PAGERS = 32,

	/* Of injected faults. The messages in faults/ repeat some of these. */
	RXE_MAX_RULES = 64,
	RXE_MAX_RULE_BYTES = 255,
	RXE_MAX_RULE_PEERS = 4,
	RXE_MAX_RULE_SECONDS = 86400,	/* before a rule begins, and for which it lasts */
	RXE_MAX_DELAY_SECONDS = 60,
	RXE_MAX_HELD_PACKETS = 8192,
	RXE_MAX_LATE_COMPLETIONS = 16384,
	RXE_MAX_LATE_QUEUES = 256,
};

#define RXE_MAX_MESSAGE 0x80000000U

#endif
