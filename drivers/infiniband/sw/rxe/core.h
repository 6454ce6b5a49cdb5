/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What a host calls in the core. An int is zero or a negative errno. Functions
 * that create, change or destroy may sleep, unless they say otherwise; the
 * others work in any context.
 */
#ifndef RXE_CORE_H
#define RXE_CORE_H

#include "types.h"

KXX_BEGIN_C

/* Devices */

int rxe_core_device_create(struct rxe_host_device *host,
			   struct rxe_core_device **device);
void rxe_core_device_destroy(struct rxe_core_device *device);
void rxe_core_set_mtu(struct rxe_core_device *device, u32 bytes);

u16 rxe_core_pkey(struct rxe_core_device *device, u32 index);
/* Counted. Both tell whether the table changed. */
int rxe_core_pkey_get(struct rxe_core_device *device, u16 pkey, bool *changed);
bool rxe_core_pkey_put(struct rxe_core_device *device, u16 pkey);

/*
 * Call as an RCU reader with bottom halves off. The caller keeps its hold on
 * the buffer, which costs @footprint bytes for as long as the core has one too.
 */
void rxe_core_receive(struct rxe_core_device *device,
		      const struct rxe_batch *batch, u32 footprint, u16 vlan);
/*
 * Of devices that share an address, the oldest with the best score gets a batch.
 * The device may have the address @on_arrival_link, and may be @visible in that
 * link's namespace. Call in the same way.
 */
u32 rxe_core_score(struct rxe_core_device *device, const struct rxe_batch *batch,
		   bool on_arrival_link, bool visible);

/* Injected faults */

/* Adds a rule for each line of @text, or else none. A rule with no seed derives one from @seed. */
int rxe_core_faults_add(struct rxe_core_device *device, const char *text, u32 bytes,
			u64 seed, struct rxe_refusal *refusal);
/* Zero stands for all. */
int rxe_core_faults_remove(struct rxe_core_device *device, u32 number);
/* Of the first rule whose number is greater than @after, if there is one. */
bool rxe_core_faults_report(struct rxe_core_device *device, u32 after,
			    struct rxe_rule_report *report);
/* May sleep. */
enum rxe_fault_news rxe_core_faults_work(struct rxe_core_device *device);
/* After this the host is asked for no more of that, and cancels what it owes. */
void rxe_core_faults_stop(struct rxe_core_device *device);
/*
 * The error with which a verb is to fail, before it does anything. @process is NULL for the
 * kernel. The core itself asks for the verbs that take a QP's attributes or requests.
 */
int rxe_core_verb_fault(struct rxe_core_device *device, enum rxe_verb verb,
			const struct rxe_process *process);

/* Protection domains and address handles */

int rxe_core_pd_create(struct rxe_core_device *device, struct rxe_core_pd **pd);
void rxe_core_pd_destroy(struct rxe_core_pd *pd);

/* Neither of these sleeps. */
int rxe_core_ah_create(struct rxe_core_pd *pd, const struct rxe_address *address,
		       bool may_sleep, struct rxe_core_ah **ah, u32 *number);
void rxe_core_ah_destroy(struct rxe_core_ah *ah);

/* Memory regions and windows */

struct rxe_registration {
	struct rxe_core_pd *pd;
	u64 iova;
	u64 length;
	u32 access;
};

/* Whether a region can have these rights. */
int rxe_core_mr_check_access(u32 access);
/* The region starts out invalid. */
int rxe_core_mr_create(struct rxe_core_pd *pd, enum rxe_mr_kind kind,
		       struct rxe_core_mr **mr, u32 *key);
/* Makes it valid, or changes it. On failure it is as it was. */
int rxe_core_mr_register(struct rxe_core_mr *mr,
			 const struct rxe_registration *registration,
			 const struct rxe_pages *pages);
/* A fast region's pages are filled in between these two, which do not sleep. */
void rxe_core_mr_unmap(struct rxe_core_mr *mr);
void rxe_core_mr_map(struct rxe_core_mr *mr, const struct rxe_pages *pages);
/* Fails while a window is bound to it. */
int rxe_core_mr_destroy(struct rxe_core_mr *mr);

int rxe_core_mw_create(struct rxe_core_pd *pd, u32 type, struct rxe_core_mw **mw,
		       u32 *key);
void rxe_core_mw_destroy(struct rxe_core_mw *mw);

/* On-demand paging. A space is the @pages of a process that one region can reach. */

int rxe_core_space_create(struct rxe_core_device *device, struct rxe_host_space *host,
			  u64 pages, u32 shift, struct rxe_core_space **space);
/* Before those pages leave the process, or lose a right. It does not sleep. */
void rxe_core_space_invalidate(struct rxe_core_space *space, u64 first, u64 end);
/* Once no region has it. It needs its device no longer, and its fetches end soon... */
void rxe_core_space_close(struct rxe_core_space *space);
/* ...and after the last, the host calls this. */
void rxe_core_space_destroy(struct rxe_core_space *space);
void rxe_core_space_counts(struct rxe_core_space *space, struct rxe_page_counts *counts);

/*
 * A fetch's thread asks for steps until it is done, and then ends it. For a look, it first lets
 * the changes pass whose invalidations have begun. It then answers with the first @result pages,
 * which it need not keep afterwards, or else with an errno: -EAGAIN if it would have had to wait,
 * and -EINTR if its wait was cut short.
 */
enum rxe_fetch_step rxe_core_fetch_next(struct rxe_core_fetch *fetch, struct rxe_look *look);
void rxe_core_fetch_found(struct rxe_core_fetch *fetch, u8 *const *pages, int result);
void rxe_core_fetch_end(struct rxe_core_fetch *fetch);
/* Whether its looks may sleep, as those of @all of its pool do, @own of them for its process. */
bool rxe_core_fetch_may_sleep(struct rxe_core_fetch *fetch, u32 all, u32 own);
/* Whether a look that sleeps should be cut short. */
bool rxe_core_fetch_is_outdated(struct rxe_core_fetch *fetch);

/* In the background if @prefetch is NULL. Otherwise it must be ended, done or not. May sleep. */
int rxe_core_prefetch_start(struct rxe_core_pd *pd, enum rxe_advice advice,
			    const struct rxe_abi_sge *sge, struct rxe_core_prefetch **prefetch);
/* Call these two as an RCU reader. */
bool rxe_core_prefetch_is_done(struct rxe_core_prefetch *prefetch);
int rxe_core_prefetch_end(struct rxe_core_prefetch *prefetch);

/*
 * Rings. A *_plan() function checks the size asked for and fills in the shape;
 * the host adds zeroed memory, and keeps it while the core has the ring.
 */

/* Completion queues */

int rxe_core_cq_plan(u32 entries, struct rxe_ring *ring);
int rxe_core_cq_create(struct rxe_core_device *device, struct rxe_host_cq *host,
		       bool user, const struct rxe_ring *ring,
		       struct rxe_core_cq **cq);
int rxe_core_cq_resize(struct rxe_core_cq *cq, const struct rxe_ring *ring);
void rxe_core_cq_destroy(struct rxe_core_cq *cq);
/* Returns whether completions are waiting. */
bool rxe_core_cq_arm(struct rxe_core_cq *cq, bool solicited_only);
bool rxe_core_cq_poll(struct rxe_core_cq *cq, struct rxe_completion *completion);

/* Shared receive queues */

/* May raise @sges. */
int rxe_core_srq_plan(u32 requests, u32 *sges, struct rxe_ring *ring);
int rxe_core_srq_create(struct rxe_core_pd *pd, struct rxe_host_srq *host,
			u32 sges, const struct rxe_ring *ring,
			struct rxe_core_srq **srq);
/* Either of @ring and @limit may be NULL. On failure neither has changed. */
int rxe_core_srq_modify(struct rxe_core_srq *srq, const struct rxe_ring *ring,
			const u32 *limit);
u32 rxe_core_srq_limit(struct rxe_core_srq *srq);
void rxe_core_srq_destroy(struct rxe_core_srq *srq);
int rxe_core_srq_post(struct rxe_core_srq *srq, u64 wr_id,
		      const struct rxe_abi_sge *sges, u32 count);

/* Queue pairs */

/* Shapes both rings, and raises the sizes in @init to what they will be. */
int rxe_core_qp_plan(struct rxe_qp_init *init);
int rxe_core_qp_create(const struct rxe_qp_init *init, struct rxe_core_qp **qp,
		       u32 *qpn);
/* The host has checked that @mask suits a transition out of state @from. */
int rxe_core_qp_modify(struct rxe_core_qp *qp, u32 from,
		       const struct rxe_qp_attr *attr, u32 mask);
u32 rxe_core_qp_state(struct rxe_core_qp *qp);
/* May sleep. */
void rxe_core_qp_query(struct rxe_core_qp *qp, struct rxe_qp_attr *attr);
/* Enters the error state and flushes all that is posted, before it returns. */
void rxe_core_qp_abort(struct rxe_core_qp *qp);
/* After this the QP asks nothing of its host, which cancels what it owes... */
void rxe_core_qp_stop(struct rxe_core_qp *qp);
/* ...and then calls this. */
void rxe_core_qp_destroy(struct rxe_core_qp *qp);

/* Counted. */
int rxe_core_qp_attach(struct rxe_core_qp *qp, const u8 gid[16]);
int rxe_core_qp_detach(struct rxe_core_qp *qp, const u8 gid[16]);
bool rxe_core_group_has_members(struct rxe_core_device *device, const u8 gid[16]);

/* For kernel consumers. Sends wait for the doorbell. */
int rxe_core_qp_post_send(struct rxe_core_qp *qp,
			  const struct rxe_abi_request *request,
			  const struct rxe_abi_sge *sges, u32 count);
int rxe_core_qp_post_receive(struct rxe_core_qp *qp, u64 wr_id,
			     const struct rxe_abi_sge *sges, u32 count);

/* May sleep on a user's QP. */
int rxe_core_qp_doorbell(struct rxe_core_qp *qp);
void rxe_core_qp_work(struct rxe_core_qp *qp);
void rxe_core_qp_timer(struct rxe_core_qp *qp);
/* Call these two as an RCU reader; the QP may have been destroyed meanwhile. */
void rxe_core_qp_overdue(struct rxe_core_qp *qp);
void rxe_core_qp_drained(struct rxe_core_qp *qp);

KXX_END_C

#endif
