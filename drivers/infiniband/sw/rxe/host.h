/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What the core needs of its host, besides kxx/host.h. linux/ implements it
 * for the kernel, and tests/rxe/ for a simulated network. Nothing here sleeps.
 */
#ifndef RXE_HOST_H
#define RXE_HOST_H

#include "abi.h"
#include "counters.h"

KXX_BEGIN_C

struct rxe_host_device;
struct rxe_host_qp;
struct rxe_host_cq;
struct rxe_host_srq;
struct rxe_host_buffer;
struct rxe_host_space;
struct rxe_core_fetch;

/* Monotonic nanoseconds, never zero. */
u64 rxe_host_now(void);
/* Cheaper: it moves once in a tick of up to 10 ms, and wraps. */
u32 rxe_host_coarse_milliseconds(void);
u32 rxe_host_random(void);

/*
 * Begins a section in which a QP may run: bottom halves are off, which makes
 * it an RCU reader too. Fails where packets may not be sent, and inside
 * another such section; never in a context that may sleep.
 */
bool rxe_host_enter(void);
void rxe_host_leave(void);

/* The CPU's instructions for a CRC, if they may be used now. */
enum rxe_simd {
	RXE_SIMD_NONE,		/* rxe_host_simd_end() must not follow */
	RXE_SIMD_PCLMULQDQ,
	RXE_SIMD_VPCLMULQDQ_256,	/* with AVX2 */
	RXE_SIMD_VPCLMULQDQ_512,	/* with AVX-512 */
	RXE_SIMD_ARM64_CRC32,
};

enum rxe_simd rxe_host_simd_begin(void);
void rxe_host_simd_end(void);

/* Whether x86's string instructions copy faster than a loop. */
bool rxe_host_has_fast_strings(void);

/* Returns when what this CPU has written there would survive a loss of power. */
void rxe_host_persist(u8 *address, u32 bytes);

/*
 * Asks for one call of rxe_core_qp_work(), from a thread. While such threads are
 * kept from running, the host also calls rxe_core_qp_overdue() every few ticks.
 */
void rxe_host_qp_schedule(struct rxe_host_qp *qp);
/* How many such threads can run at once. */
u32 rxe_host_workers(void);
/* Asks for one call of rxe_core_qp_timer(), in place of any asked for before. */
void rxe_host_qp_set_timer(struct rxe_host_qp *qp, u64 deadline);

/* The same as rxe_host_qp_schedule(), within half a second of a change of @word from @value. */
void rxe_host_qp_watch(struct rxe_host_qp *qp, const u32 *word, u32 value);

/*
 * Asks for one call of rxe_core_faults_work(), from a thread, by @deadline or at once if that
 * has passed. It may take the place of one asked for before. The calls do not overlap.
 */
void rxe_host_faults_set_timer(struct rxe_host_device *device, u64 deadline);

/*
 * Has a thread that may sleep carry out @fetch, as core.h says, and keeps @space until that has
 * ended. Called with locks held. False without memory.
 */
bool rxe_host_fetch_start(struct rxe_host_space *space, struct rxe_core_fetch *fetch,
			  bool is_for_a_qp);

#define RXE_PROCESS_NAME_BYTES 16

struct rxe_process {
	u32 pid;
	char name[RXE_PROCESS_NAME_BYTES];	/* padded with zeros, at least one */
};

/* The process that made the QP, or NULL for a kernel consumer. */
const struct rxe_process *rxe_host_qp_owner(struct rxe_host_qp *qp);
/* Whether all of @text is an IPv4 or IPv6 address. */
bool rxe_host_read_address(const char *text, u32 bytes, u8 gid[16]);

/* These are called with locks held, and must not call a consumer in turn. */
void rxe_host_qp_event(struct rxe_host_qp *qp, enum rxe_event event);
void rxe_host_cq_event(struct rxe_host_cq *cq, enum rxe_event event);
void rxe_host_srq_event(struct rxe_host_srq *srq, enum rxe_event event);
void rxe_host_cq_notify(struct rxe_host_cq *cq);

/* A buffer holds the payload of a UDP datagram, or of a batch of them. It may lie in pieces. */
struct rxe_host_buffer *rxe_host_buffer_alloc(u32 packets, u32 stride);
void rxe_host_buffer_hold(struct rxe_host_buffer *buffer);
void rxe_host_buffer_put(struct rxe_host_buffer *buffer);

/* Spares a reader the search from a buffer's start. It is the host's, and starts as zeros. */
struct rxe_bookmark {
	void *piece;
	u32 offset;
};

/* Returns the byte at @offset, and in @bytes how many lie side by side from it. */
u8 *rxe_host_buffer_run(struct rxe_host_buffer *buffer, struct rxe_bookmark *bookmark,
			u32 offset, u32 *bytes);

/*
 * Batches that share a lane and a UDP source port arrive in the order sent,
 * whichever CPUs send them. The fields are the host's, and start as zeros.
 */
struct rxe_lane {
	u32 mark;
	u16 cpu;
	u8 state;
};

/* Whether a batch can share the lookup of its route. */
enum rxe_routing {
	RXE_ROUTE_ONCE,
	RXE_ROUTE_AND_KEEP,	/* until rxe_host_leave() */
	RXE_ROUTE_AS_BEFORE,	/* by what was kept, if that could be had */
};

struct rxe_batch {
	struct rxe_host_buffer *buffer;
	const u8 *envelope;	/* the IP and UDP headers */
	u32 envelope_bytes;
	u32 bytes;		/* of the buffer, from its start */
	u32 stride;		/* of each packet; the last may be shorter */
	u64 link;		/* names a network interface; never zero */

	/* The rest is for sending. */
	struct rxe_lane *lane;	/* used by one caller at a time */
	enum rxe_routing routing;
	u16 fragment_to;	/* if not zero, the MTU for its one packet, which is IPv6 */
	bool checksummed;	/* by UDP; several packets must be */
	bool unqueued_until_resolved;	/* see rxe_host_qp_queued() */
};

enum rxe_sent {
	RXE_SENT,
	RXE_SENT_CONGESTED,	/* lost: a queue on this host was full */
	RXE_SENT_NOWHERE,	/* lost: no interface, no route, a firewall */
};

/* Consumes the buffer. Packet i leaves with the envelope's IP ID plus i. */
enum rxe_sent rxe_host_transmit(struct rxe_host_qp *qp,
				const struct rxe_batch *batch);
/* The same for a packet that was held back, and may have outlived its QP. */
enum rxe_sent rxe_host_transmit_unowned(struct rxe_host_device *device,
					const struct rxe_batch *batch);
/* The most packets that a batch may hold. */
u32 rxe_host_batch_limit(void);
/*
 * Bytes sent that have not left the host, but for batches that asked not to be
 * counted if their neighbour is unknown. rxe_core_qp_drained() tells of less.
 * A batch counts for its bytes and at least RXE_BATCH_OVERHEAD more.
 */
u32 rxe_host_qp_queued(struct rxe_host_qp *qp);
#define RXE_BATCH_OVERHEAD 384

void rxe_host_count(struct rxe_host_device *device, enum rxe_counter counter,
		    u32 amount);

/* Whether anyone listens to rxe_host_trace_packet(). */
bool rxe_host_tracing_packets(void);
void rxe_host_trace_packet(struct rxe_host_device *device, bool sent, u8 opcode,
			   u32 dest_qpn, u32 psn, u32 payload_bytes);
void rxe_host_trace_completion(struct rxe_host_device *device,
			       const struct rxe_abi_completion *completion);
void rxe_host_trace_state(struct rxe_host_device *device, u32 qpn,
			  enum rxe_qp_state from, enum rxe_qp_state to);

KXX_END_C

#endif
