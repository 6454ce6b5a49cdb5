/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A consumer that knows only the old verbs: a client and a server, and cases that use them.
 * It knows nothing of KUnit either, so that kernels without KUnit can run it.
 */
#ifndef OLD_VERBS_CONSUMER_H
#define OLD_VERBS_CONSUMER_H

#include <rdma/ib_verbs_compat.h>

#define DEPTH		24
#define PAGES		4
#define BYTES		(PAGES * PAGE_SIZE)
#define PATIENCE	(20 * HZ)
#define ALL_ACCESS	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | \
			 IB_ACCESS_REMOTE_ATOMIC)

/* What a case leaves in here is destroyed after it. */
struct end {
	struct rdma_cm_id *id;
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct ib_mr *dma_mr;
	struct ib_mr *fast_mr;
	struct ib_fast_reg_page_list *pages;
	struct ib_ah *ah;
	struct ib_srq *srq;
	struct ib_qp *loop;		/* a QP that rdma_cm does not know */
	struct ib_qp_cap cap;		/* of id->qp */

	u8 *buffer;			/* BYTES, page-aligned; rxe needs no DMA syncs */
	u64 dma;

	wait_queue_head_t wait;
	bool notified;			/* by the CQ */
	bool from_handler;		/* take each step of rdma_cm inside the handler */
	bool assigns_handler;		/* to id->event_handler, in place of rdma_create_id()'s */
	bool handler_waits;		/* after each event, until this is cleared */
	unsigned long events;		/* of rdma_cm, a bit for each */
	u32 remote_qpn, remote_qkey;	/* from ESTABLISHED, for datagrams */
	int reject_reason;
	char reject_text[8];
};

/* A request with room for its one SGE. */
struct request {
	struct ib_send_wr wr;
	struct ib_sge sge;
};

struct consumer {
	struct rdma_cm_id *listener;
	struct end client, server;
	struct request chain[4 * DEPTH];
};

/* Whatever returns bool here returns false when a check has failed, and reports it. */
bool check_equal(const char *function, int line, const char *text, s64 got, s64 expected);

#define CHECK_AS(text, got, expected) do {						\
	if (!check_equal(__func__, __LINE__, text, (s64)(got), (s64)(expected)))	\
		return false;								\
} while (0)
#define CHECK(condition)	CHECK_AS(#condition, !!(condition), true)
#define CHECK_EQ(got, expected)	CHECK_AS(#got, got, expected)
#define CHECK_ERR(pointer, err)	CHECK_AS(#pointer, PTR_ERR_OR_ZERO(pointer), err)

/* Stores what a verb has made, unless that is an error. */
#define CREATE(place, call) do {	\
	typeof(place) made__ = (call);	\
					\
	CHECK_ERR(made__, 0);		\
	(place) = made__;		\
} while (0)

#define DESTROY(place, verb) do {	\
	CHECK_EQ(verb(place), 0);	\
	(place) = NULL;			\
} while (0)

/* Connecting, in one call or in two. RDMA_PS_UDP gives datagram QPs. */
bool connect_ends(struct consumer *c, enum rdma_port_space space);
bool request_connection(struct consumer *c, enum rdma_port_space space);
bool await_event(struct end *end, enum rdma_cm_event_type event);
/* Gives the client its device, PD, CQ and DMA region, and no peer. */
bool open_client(struct consumer *c);

/* Links the first @count of c->chain, as signalled SENDs of nothing with wr_id 0, 1... */
struct request *make_chain(struct consumer *c, int count);
void set_local(struct request *request, struct end *end, u32 offset, u32 length);
void set_rdma(struct request *request, enum ib_wr_opcode opcode, u64 address, u32 rkey);
bool post(struct end *end, struct request *first);
bool post_receive(struct end *end, u64 wr_id, u32 offset, u32 length);
bool next_completion(struct end *end, struct ib_wc *wc);
/* The next completion must be a success of this request. */
bool completes(struct end *end, u64 wr_id, enum ib_wc_opcode opcode);

#define FOR_EACH_CASE(x)				\
	/* traffic.c */					\
	x(mixed_chain)					\
	x(connecting_from_the_handler)			\
	x(connecting_from_an_assigned_handler)		\
	x(connecting_beside_an_assigned_handler)	\
	x(a_handler_that_waits_for_the_accept)		\
	x(an_assigned_handler_that_waits)		\
	x(rejection)					\
	x(datagram_by_the_vector_of_rdma_cm)		\
	x(datagram_by_an_old_vector)			\
	x(connecting_by_hand_with_an_srq)		\
	/* registration.c */				\
	x(fast_registration)				\
	x(local_invalidation)				\
	x(remote_invalidation)				\
	x(bad_registrations)				\
	x(two_registrations_in_a_chain)			\
	x(registration_behind_a_queued_one)		\
	x(registration_behind_a_queued_use)		\
	x(registration_after_the_peers_reply)		\
	x(registration_behind_a_refusal)		\
	/* bad_wr.c */					\
	x(refusal_by_the_provider)			\
	x(refusal_by_the_header)			\
	x(refusal_by_a_full_queue)			\
	x(refusal_of_a_receive)				\
	/* objects.c */					\
	x(device_attributes)				\
	x(gids)						\
	x(lane_rates)					\
	x(objects_in_use)				\
	x(bad_arguments)				\
	x(dma_region)					\
	x(windows)					\
	x(clients)					\
	x(device_events)				\
	x(limit_on_handlers)				\
	/* hardware.c */				\
	x(cq_moderation)				\
	x(masked_atomics_and_offloads)			\
	x(capabilities)					\
	x(regions_that_share_a_key)

#define DECLARE_CASE(name) bool case_##name(struct consumer *c);
FOR_EACH_CASE(DECLARE_CASE)

/* Returns NULL, or the checks that failed. The text lasts until the next call. */
const char *run_case(bool (*body)(struct consumer *c));

#endif
