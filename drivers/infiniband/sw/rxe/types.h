/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the core and its host hand each other through core.h. */
#ifndef RXE_TYPES_H
#define RXE_TYPES_H

#include "faults/verbs.h"
#include "host.h"
#include "objects/limits.h"

#define RXE_NO_VLAN 0xffff

struct rxe_core_device;
struct rxe_core_pd;
struct rxe_core_ah;
struct rxe_core_mr;
struct rxe_core_mw;
struct rxe_core_space;
struct rxe_core_prefetch;
struct rxe_core_cq;
struct rxe_core_srq;
struct rxe_core_qp;

enum rxe_local_flags {
	RXE_LOCAL_SHARED = 1,		/* another GID of the namespace has the address too */
	RXE_LOCAL_OTHER_VRF = 2,	/* than that of the source */
};

struct rxe_address {
	u8 source[16];
	u8 destination[16];
	u64 link;		/* the interface that has @source */
	u32 flow_label;
	u16 vlan;
	u8 hop_limit;
	u8 traffic_class;

	/* Where this device has @destination, on @link for choice; otherwise zero. */
	u64 local_link;
	u16 local_vlan;
	u8 local_flags;

	/* InfiniBand has these in place of links and VLANs, and GIDs only if @global. */
	u8 sl;
	u16 dlid;
	u8 path_bits;
	bool global;
};

enum rxe_mr_kind {
	RXE_MR_USER,
	RXE_MR_FAST,	/* made valid by REG_MR, and open to invalidation */
	RXE_MR_DMA,	/* every address stands for itself */
};

/* The host keeps the array and its pages until it replaces or unmaps them. */
struct rxe_pages {
	u8 *const *pages;
	struct rxe_core_space *space;	/* in place of the array, if they come on demand */
	u64 count;
	u64 offset;	/* of the region's first byte in its first page */
	u32 shift;
	bool some_persistent;
	bool all_persistent;
};

enum rxe_fetch_step {
	RXE_FETCH_LOOK,
	RXE_FETCH_PAUSE,
	RXE_FETCH_DONE,
};

#define RXE_LOOK_PAGES 64

/* What a fetch wants of its host next. */
struct rxe_look {
	u64 first;	/* the page's number in its space */
	u32 pages;	/* at most RXE_LOOK_PAGES */
	bool to_write;	/* so they are the process's own, and count as dirty */
	bool may_fault;
	bool is_needed;	/* or else not worth a wait for a disk or another process */
	u64 pause;	/* nanoseconds */
};

enum rxe_advice {
	RXE_PREFETCH,
	RXE_PREFETCH_WRITE,
	RXE_PREFETCH_NO_FAULT,
};

/* In pages. */
struct rxe_page_counts {
	u64 faults;
	u64 invalidations;
	u64 prefetch;
};

struct rxe_ring {
	void *memory;
	u64 bytes;
	u32 capacity;	/* to report: at least what was asked for */
	u8 slots_log2;
	u8 slot_log2;
};

/* What a kernel consumer's ring holds. A user's has only @entry. */
struct rxe_completion {
	struct rxe_abi_completion entry;
	struct rxe_host_qp *qp;
	u16 vlan;
};

struct rxe_qp_init {
	struct rxe_host_qp *host;
	struct rxe_core_pd *pd;
	struct rxe_core_cq *send_cq;
	struct rxe_core_cq *receive_cq;
	struct rxe_core_srq *srq;	/* or NULL */
	struct rxe_ring sends;
	struct rxe_ring receives;	/* unused with an SRQ */
	u32 type;
	u32 send_requests;
	u32 send_sges;
	u32 inline_bytes;
	u32 receive_requests;
	u32 receive_sges;
	bool signal_all;
	bool user;
};

struct rxe_qp_attr {
	struct rxe_address address;
	u32 state;
	u32 mtu;		/* in bytes */
	u32 qkey;
	u32 rq_psn;
	u32 sq_psn;
	u32 dest_qpn;
	u32 access;
	u16 pkey_index;
	u8 notify_drained;
	u8 draining;
	u8 max_rd_atomic;
	u8 max_dest_rd_atomic;
	u8 min_rnr_timer;
	u8 timeout;
	u8 retry_count;
	u8 rnr_retry;
};

/* Why a rule was refused. The word lies within the text. */
struct rxe_refusal {
	const char *word;
	u32 word_bytes;
	const char *reason;	/* to follow the word */
};

struct rxe_rule_report {
	u32 number;
	bool was_given_seed;	/* so its text has none */
	u64 seed;
	u64 matched;
	u64 fired;
	char text[RXE_MAX_RULE_BYTES + 1];
};

/* What an injected fault has done to a device. */
enum rxe_fault_news {
	RXE_NO_NEWS,
	RXE_NEWS_PORT_DOWN,
	RXE_NEWS_PORT_UP,
	RXE_NEWS_DEVICE_FATAL,	/* its port is down too, for good */
};

#endif
