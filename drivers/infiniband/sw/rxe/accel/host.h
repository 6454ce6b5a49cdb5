/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What IPoIB's fast path needs of its host, besides ../host.h. Nothing here sleeps. */
#ifndef RXE_ACCEL_HOST_H
#define RXE_ACCEL_HOST_H

#include <accel/core.h>

KXX_BEGIN_C

/* Asks for calls of rxe_core_accel_poll(), until one stays within its budget. */
void rxe_host_accel_schedule(struct rxe_host_accel *host, u32 queue);
/* The same, but from a thread, and so likely on another CPU. */
void rxe_host_accel_defer(struct rxe_host_accel *host, u32 queue);

struct rxe_accel_datagram {
	struct rxe_host_buffer *buffer;	/* only until the call returns */
	u32 offset;
	u32 bytes;
	u32 source_qpn;
	u16 source_lid;		/* zero on RoCE */
	bool may_borrow;	/* its bytes may go up the stack where they lie */
	u8 source[16];		/* both zeros if it had no GRH */
	u8 destination[16];
};

void rxe_host_accel_receive(struct rxe_host_accel *host, u32 queue,
			    const struct rxe_accel_datagram *datagram);

void rxe_host_accel_stop(struct rxe_host_accel *host, u32 queue);
/* Every queue. From any context. */
void rxe_host_accel_wake(struct rxe_host_accel *host);

struct rxe_accel_header {
	u32 queue;
	u32 dest_qpn;
	u32 source_qpn;
	u32 psn;
	u32 qkey;
	u32 payload;
	u16 pkey;
	u8 opcode;
	u8 entropy;
};

/* Whether anyone listens to rxe_host_accel_trace(). */
bool rxe_host_accel_tracing(void);
void rxe_host_accel_trace(struct rxe_host_accel *host,
			  const struct rxe_accel_header *header);

KXX_END_C

#endif
