/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the C side calls in the core. host.h is the other direction. */
#ifndef IPOIB_LINK_CORE_H
#define IPOIB_LINK_CORE_H

#include <kxx/types.h>

KXX_BEGIN_C

/* The host's objects, which the core only hands back. */
struct ib_gid_attr;
struct ipoib_ah;
struct ipoib_conn;
struct ipoib_priv;
struct sk_buff;

/* The core's half of an interface. */
struct ipoib_link;

enum {
	IPOIB_DEFAULT_PKEY = 0xffff,
	IPOIB_MIN_MTU = 68,
	IPOIB_CONNECTED_MTU = 65520,
	IPOIB_MAX_GROUPS = 256,		/* the broadcast group included */
	IPOIB_MAX_IP_HEADERS = 256,	/* bytes that each fragment of a packet repeats */
};

struct ipoib_gid {
	u8 raw[16];
};

/* The hardware address of RFC 4391, section 9.1.1. */
struct ipoib_address {
	u8 flags;
	u8 qpn[3];
	struct ipoib_gid gid;
};

/* The link header as the stack sees it. The destination never goes on the wire. */
struct ipoib_link_header {
	struct ipoib_address destination;
	u8 protocol[2];
	u8 reserved[2];
};

/* The private data of a REQ or REP: RFC 4755, section 6. */
struct ipoib_private_data {
	u8 qpn[4];
	u8 receive_size[4];
};

static_assert(sizeof(struct ipoib_address) == 20);
static_assert(sizeof(struct ipoib_link_header) == 24);
static_assert(sizeof(struct ipoib_private_data) == 8);

/* Rules that need no link. */

/* The P_Key that a user means by @value, or 0 if there is none. */
u16 ipoib_full_pkey(s64 value);
void ipoib_broadcast_address(u16 pkey, struct ipoib_address *address);
void ipoib_set_partition(struct ipoib_gid *mgid, u16 pkey);
bool ipoib_is_group(const struct ipoib_address *address);
/* Whether a user may ask for this change: only the GID's second half is free. */
bool ipoib_address_may_become(const struct ipoib_address *from,
			      const struct ipoib_address *to);
/* The number of the sender's UD QP. */
u32 ipoib_private_data_qpn(const struct ipoib_private_data *data);

/*
 * Flow control: the sends under way on one QP. The host changes it through these
 * calls alone, one at a time, and stops or wakes the interface as they say.
 */
struct ipoib_window {
	u32 depth;	/* a power of two */
	u32 limit;
	u32 head;	/* sends posted */
	u32 tail;	/* and ended */
	bool full;
};

enum ipoib_flow {
	IPOIB_FLOW_AS_BEFORE,
	IPOIB_FLOW_STOP,
	IPOIB_FLOW_GO,
};

void ipoib_window_init(struct ipoib_window *window, u32 depth, bool of_connection);
bool ipoib_window_has_room(const struct ipoib_window *window);
enum ipoib_flow ipoib_window_posted(struct ipoib_window *window);
enum ipoib_flow ipoib_window_ended(struct ipoib_window *window);
/* When the QP starts or stops: what is left in it holds nothing up. */
enum ipoib_flow ipoib_window_release(struct ipoib_window *window);

/* How hard a connection tries. Times are 4.096 us, times two to that power. */
struct ipoib_cm_terms {
	u8 response_time;
	u8 message_retries;
	u8 life_time;		/* of a packet, unless the path has one */
	u8 retries;
	u8 rnr_retries;
	u8 rnr_timer;		/* in the specification's code */
	u32 shallow_receives;	/* that an accepted one begins with */
};

const struct ipoib_cm_terms *ipoib_get_cm_terms(void);
/* Whether a REJ for this reason would only be repeated. */
bool ipoib_is_refusal(u16 reason);

/* A packet that is too long for its way. */
struct ipoib_oversize {
	struct ipoib_link_header link;
	u8 head[IPOIB_MAX_IP_HEADERS];	/* the start of the network packet */
	u32 length;
	u32 mtu;
	u32 id;		/* a random one, in case it has none */
	bool consent;	/* its socket lets this host fragment it */
	bool routed;	/* by this host, whose ICMP therefore reaches the sender */
	bool segmented;	/* it stands for several, which the host has yet to make */
	bool segments_fit;	/* the path MTU, if not the link's */
};

enum ipoib_remedy {
	IPOIB_SEGMENT,	/* and judge each segment afresh */
	IPOIB_FRAGMENT,
	IPOIB_REPORT,	/* by ICMP */
};

enum ipoib_remedy ipoib_remedy_for(const struct ipoib_oversize *packet);

/* A header, and then a part of the network packet. */
struct ipoib_fragment {
	u8 header[IPOIB_MAX_IP_HEADERS];
	u32 header_length;
	u32 offset;
	u32 length;
};

/* False beyond the last fragment. */
bool ipoib_cut_fragment(const struct ipoib_oversize *packet, u32 index,
			struct ipoib_fragment *fragment);
/* What the packet's sender is to learn. */
u32 ipoib_path_mtu(const struct ipoib_oversize *packet);

/* Control. These calls may sleep, and the host makes one at a time. */

enum ipoib_port_kind {
	IPOIB_ROCE,
	IPOIB_INFINIBAND,
};

struct ipoib_config {
	u32 qpn;
	u32 provider_mtu;	/* rdma_netdev.mtu */
	u32 receive_size;	/* of a connection; 0 if the port has no CM */
	u32 max_inbound;	/* connections */
	u32 seed;
	u16 pkey;
	u8 lower_mac[6];
	enum ipoib_port_kind kind;
	u32 qkey;		/* where no SA has one to give */
};

/* Returns NULL without memory. @address is the interface's first. */
struct ipoib_link *ipoib_link_create(struct ipoib_priv *priv,
				     const struct ipoib_config *config,
				     struct ipoib_address *address);
void ipoib_link_destroy(struct ipoib_link *link);

/* A GID of the port's; on RoCE, a link-local address of the lower device. */
struct ipoib_source {
	struct ipoib_gid gid;
	/* NULL until it has passed DAD and is in the port's GID table */
	const struct ib_gid_attr *entry;
};

struct ipoib_facts {
	bool up;
	bool lower_up;			/* and the port is active */
	s32 pkey_index;			/* negative if the port lacks the key */
	u32 lower_mtu;			/* if there is a lower device */
	u32 port_mtu;			/* the IB MTU, in bytes */
	struct ipoib_gid preferred;	/* the GID so far, or the parent's */
	bool insist;			/* no other will do */
	const struct ipoib_source *sources;
	u32 source_count;
	const struct ipoib_address *groups;
	u32 group_count;
	bool umcast;			/* leave alone the groups that programs have joined */
	u16 lid;
	u64 now_ms;
};

enum ipoib_state {
	IPOIB_DOWN,
	IPOIB_LOWER_DOWN,
	IPOIB_NO_ADDRESS,
	IPOIB_NO_SUCH_ADDRESS,	/* the port lacks the GID insisted on */
	IPOIB_ADDRESS_PENDING,
	IPOIB_NO_PKEY,
	IPOIB_JOINING,		/* the SA has yet to answer for the broadcast group */
	IPOIB_NO_BROADCAST,	/* it has refused, or is silent */
	IPOIB_START_FAILED,
	IPOIB_RUNNING,		/* the only state with a carrier */
};

struct ipoib_outcome {
	enum ipoib_state state;
	struct ipoib_address address;
	u32 mtu;
	u32 max_mtu;		/* that can be sent in this mode, on this lower device */
	u32 datagram_mtu;	/* for multicast, and for peers without a connection */
	u32 groups_missed;
	u32 retry_ms;		/* when to update again unasked; 0 for never */
};

/* Brings the link in line with the facts. */
void ipoib_link_update(struct ipoib_link *link, const struct ipoib_facts *facts,
		       struct ipoib_outcome *outcome);

/* Both return 0 or a negative errno. */
int ipoib_link_set_connected(struct ipoib_link *link, bool connected);
int ipoib_link_set_mtu(struct ipoib_link *link, u32 mtu);
/* What was asked for, as far as the link can send it. */
u32 ipoib_link_mtu(const struct ipoib_link *link);

/*
 * Advances paths and connections, after ipoib_host_wake(). Returns in how many
 * milliseconds to call again unasked, or 0.
 */
u32 ipoib_link_service(struct ipoib_link *link, u64 now_ms);

/* Traffic. These calls do not sleep, and may run beside any but destroy. */

bool ipoib_link_connected(const struct ipoib_link *link);

/*
 * Consumes @skb, as an RCU reader. @length is that of the network packet, or of
 * its longest segment.
 */
void ipoib_link_transmit(struct ipoib_link *link, struct sk_buff *skb,
			 const struct ipoib_link_header *header, u32 length);

/*
 * Says that the stack is looking for this neighbour, or answering it. That is the
 * only sign that a port has come back with another LID.
 */
void ipoib_link_doubt(struct ipoib_link *link, const struct ipoib_gid *gid);

/* The datagram QP has failed. ipoib_host_recover() follows. */
void ipoib_link_report_failure(struct ipoib_link *link);

enum ipoib_arrival {
	IPOIB_FOR_HOST,
	IPOIB_FOR_GROUP,
	IPOIB_FOR_ALL,
	IPOIB_OWN_ECHO,		/* our own multicast, looped back */
	IPOIB_OFF_LINK,		/* sent from or to an address that is not of this link */
	IPOIB_BAD_PROTOCOL,
};

/* Both GIDs are zeros if the datagram had no GRH. */
enum ipoib_arrival ipoib_link_classify(const struct ipoib_link *link,
				       const struct ipoib_address *self, u16 protocol,
				       const struct ipoib_gid *sgid, u32 sqpn,
				       const struct ipoib_gid *dgid);

/*
 * The way back to a LID, which tells whose it is; for an RCU reader. If that is not
 * known yet, @pending says whether to ask again after the next ipoib_link_service().
 */
struct ipoib_ah *ipoib_link_sender(struct ipoib_link *link, u16 lid, bool *pending);

struct ipoib_request {
	/* The entry that it came to: a VLAN has another, though of the same GID. */
	const struct ib_gid_attr *local;
	struct ipoib_gid remote;
	struct ipoib_private_data private_data;
	u32 path_mtu;		/* bytes; 0 if the REQ's code is no MTU */
	u16 pkey;
	bool reliable;
};

/*
 * A REQ, between ipoib_host_start() and ipoib_host_stop(). On true the core owns
 * @conn; on false the host rejects it.
 */
bool ipoib_link_request(struct ipoib_link *link, struct ipoib_conn *conn,
			const struct ipoib_request *request);

KXX_END_C

#endif
