/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What a host calls in IPoIB's fast path. An int is zero or a negative errno. */
#ifndef RXE_ACCEL_CORE_H
#define RXE_ACCEL_CORE_H

#include <types.h>

KXX_BEGIN_C

struct rxe_core_accel;
struct rxe_host_accel;

enum rxe_accel_limits {
	/* At an MTU of 1280 or more, a TCP packet within these is one batch. */
	RXE_ACCEL_TSO_BYTES = 60000,
	RXE_ACCEL_TSO_SEGMENTS = 64,
};

/*
 * Takes over the traffic of @qp, a UD QP in RESET, with @queues queues each way.
 * It receives only what came by @link, and not by a VLAN or the like above it; on
 * InfiniBand @link is zero.
 * Sending pauses while @most_queued bytes have not left the host. May sleep.
 */
int rxe_core_accel_create(struct rxe_core_qp *qp, struct rxe_host_accel *host,
			  u64 link, u32 queues, u32 most_queued,
			  struct rxe_core_accel **accel);
/* After the QP's own end. */
void rxe_core_accel_destroy(struct rxe_core_accel *accel);

/* A packet from the stack. Offsets count from its IPoIB header. */
struct rxe_accel_packet {
	struct rxe_host_buffer *buffer;	/* only read, and still the caller's */
	u32 bytes;
	u32 flow;		/* a hash */
	u32 qpn;
	u32 qkey;
	/* If @checksum, an Internet checksum to finish, as in CHECKSUM_PARTIAL. */
	bool checksum;
	u32 checksum_start;
	u32 checksum_offset;
	u32 mss;		/* if not zero, this is TCP to be segmented */
};

struct rxe_accel_sent {
	u32 datagrams;
	u32 bytes;
	bool lost;		/* the rest, or all */
};

/* The rest is for RCU readers with bottom halves off, one at a time on each queue. */

void rxe_core_accel_send(struct rxe_core_accel *accel, u32 queue,
			 struct rxe_core_ah *ah,
			 const struct rxe_accel_packet *packet,
			 struct rxe_accel_sent *sent);
/* Looks at up to @budget received packets, and returns at how many. */
u32 rxe_core_accel_poll(struct rxe_core_accel *accel, u32 queue, u32 budget);
/* Drops the received packets of a queue, while the QP still exists. */
void rxe_core_accel_purge(struct rxe_core_accel *accel, u32 queue);

KXX_END_C

#endif
