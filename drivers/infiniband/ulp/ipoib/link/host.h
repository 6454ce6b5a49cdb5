/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What the core needs of its host: linux/ in the kernel, a simulator in tests.
 *
 * The host never calls back into a path or a connection. It records what
 * happened and schedules ipoib_link_service(), which comes and asks.
 */
#ifndef IPOIB_LINK_HOST_H
#define IPOIB_LINK_HOST_H

#include "core.h"

KXX_BEGIN_C

struct ipoib_query;

enum {
	IPOIB_MAX_SERVICES = 2,
	/* A shallow connection wakes the core each time that it has received so many. */
	IPOIB_BUSY_PACKETS = 128,
};

/* From any call of the core. None sleeps. */

enum ipoib_drop {
	IPOIB_DROP_NO_CARRIER,
	IPOIB_DROP_PROTOCOL,
	IPOIB_DROP_ADDRESS,
	IPOIB_DROP_TOO_LONG,
	IPOIB_DROP_UNREACHABLE,
	IPOIB_DROP_NO_ROOM,
};

void ipoib_host_wake(struct ipoib_priv *priv);
/* Readies @skb to outlive its transmit call. The only one called under a lock. */
void ipoib_host_keep(struct sk_buff *skb);

/* Each of these consumes @skb. */
void ipoib_host_send_datagram(struct ipoib_priv *priv, struct sk_buff *skb,
			      struct ipoib_ah *ah, u32 qpn);
void ipoib_host_send_connected(struct ipoib_conn *conn, struct sk_buff *skb);
void ipoib_host_too_big(struct ipoib_priv *priv, struct sk_buff *skb, u32 mtu);
void ipoib_host_drop(struct ipoib_priv *priv, struct sk_buff *skb,
		     enum ipoib_drop reason);

/* From control calls only. All may sleep. */

/* Keeps transmit calls out until ipoib_host_resume(). The core must not sleep meanwhile. */
void ipoib_host_pause(struct ipoib_priv *priv);
/* Passes kept packets to ipoib_link_transmit() again, before any that came after them. */
void ipoib_host_resume(struct ipoib_priv *priv, struct sk_buff *const *packets, u32 count);
/* Begins or ends a time in which no transmit call begins, and the core may sleep. */
void ipoib_host_hold(struct ipoib_priv *priv, bool begins);
/* Waits for the transmit calls that have begun. */
void ipoib_host_quiesce(void);

/* Starts the data path and listens on the given services. */
bool ipoib_host_start(struct ipoib_priv *priv, const struct ib_gid_attr *source,
		      u16 pkey_index, u32 qkey, const u64 *services, u32 service_count);
/* Resets the datagram QP, and starts it again with its groups. */
bool ipoib_host_recover(struct ipoib_priv *priv);
/* On return no packet or request is being delivered. */
void ipoib_host_stop(struct ipoib_priv *priv);

/* Lets the datagram QP receive a group. */
bool ipoib_host_attach(struct ipoib_priv *priv, const struct ipoib_gid *mgid, u16 lid,
		       bool broadcast);
void ipoib_host_detach(struct ipoib_priv *priv, const struct ipoib_gid *mgid, u16 lid);

enum ipoib_query_state {
	IPOIB_QUERY_PENDING,
	IPOIB_QUERY_TIMED_OUT,
	IPOIB_QUERY_ENDED,	/* in success or in any other failure */
};

/* On RoCE: the MAC address for a GID. A query is pending for at most @wait_ms. */
struct ipoib_query *ipoib_host_find_neighbour(struct ipoib_priv *priv,
					      const struct ipoib_gid *gid, u32 wait_ms);

/* On InfiniBand: the SA's path to @gid, or if that is NULL to @lid. */
struct ipoib_query *ipoib_host_ask_path(struct ipoib_priv *priv, const struct ipoib_gid *gid,
					u16 lid, u32 wait_ms);
/*
 * The port is a member for as long as the query lives, or until the SA is found to
 * have forgotten. The first needs no ipoib_host_start(). The second makes the group
 * if need be, like the last broadcast group whose terms were read. Unless it is
 * only to send, the link is updated when it ends, besides serviced.
 */
struct ipoib_query *ipoib_host_join_broadcast(struct ipoib_priv *priv,
					      const struct ipoib_gid *source,
					      const struct ipoib_gid *mgid);
struct ipoib_query *ipoib_host_join(struct ipoib_priv *priv, const struct ipoib_gid *mgid,
				    bool only_to_send);
/* Whether anyone on this port is a full member. */
bool ipoib_host_has_member(struct ipoib_priv *priv, const struct ipoib_gid *mgid);

struct ipoib_group_terms {
	u32 qkey;
	u32 mtu;	/* bytes */
	u16 lid;
	u32 flow_label;
	u8 rate;
	u8 sl;
	u8 traffic_class;
	u8 hop_limit;
};

/* False unless the join has succeeded, and still holds. */
bool ipoib_host_group_terms(struct ipoib_query *query, struct ipoib_group_terms *terms);

enum ipoib_query_state ipoib_host_query_state(struct ipoib_query *query);
/* NULL if the query did not succeed. */
struct ipoib_ah *ipoib_host_create_ah(struct ipoib_query *query);
void ipoib_host_free_query(struct ipoib_query *query);
/* A transmit call that has begun may go on using @ah. */
void ipoib_host_free_ah(struct ipoib_ah *ah);

/* What has happened to a connection so far. */
struct ipoib_conn_status {
	bool replied;
	bool refused;		/* by the peer's IPoIB, which would do so again */
	bool broken;		/* in any other way */
	struct ipoib_private_data private_data;	/* of the reply */
	u32 received;		/* packets */
	u32 acknowledged;	/* packets */
	bool congested;		/* so the host holds back all that the interface sends */
	bool deep;		/* it has more receives than it began with */
};

/* Sends a REQ, for at most @path_mtu. It ends by itself: replied, refused or broken. */
struct ipoib_conn *ipoib_host_connect(struct ipoib_priv *priv, struct ipoib_ah *ah,
				      u64 service, u32 path_mtu,
				      const struct ipoib_private_data *data);
/* Answers a REQ with a REP. */
bool ipoib_host_accept(struct ipoib_conn *conn, const struct ipoib_private_data *data);
/* Answers a REP with an RTU. */
bool ipoib_host_confirm(struct ipoib_conn *conn);
void ipoib_host_conn_status(struct ipoib_conn *conn, struct ipoib_conn_status *status);
/*
 * Gives an accepted connection a receive for each send that its peer can have
 * under way, or takes them back as they complete.
 */
void ipoib_host_set_deep(struct ipoib_conn *conn, bool deep);
/* Waits for the peer to acknowledge all that was sent. Returns what is left of @wait_ms. */
u32 ipoib_host_flush(struct ipoib_conn *conn, u32 wait_ms);
/* Rejects or disconnects. A transmit call that has begun may go on using @conn. */
void ipoib_host_close(struct ipoib_conn *conn);

KXX_END_C

#endif
