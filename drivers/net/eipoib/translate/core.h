/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What the C side calls in the core. host.h is the other direction.
 *
 * An skb always starts at the network header: link headers are the host's to
 * take off and put on. Times are seconds of a monotonic clock.
 */
#ifndef EIPOIB_TRANSLATE_CORE_H
#define EIPOIB_TRANSLATE_CORE_H

#include <kxx/types.h>

KXX_BEGIN_C

/* The host's objects, which the core only hands back. */
struct eipoib_priv;
struct eipoib_vif;
struct napi_struct;
struct sk_buff;

/* The core's half of an interface. */
struct eipoib_core;

enum {
	EIPOIB_MAX_STATIONS = 128,
	EIPOIB_MAX_VLANS = 16,
	EIPOIB_MAX_GROUPS = 240,
	EIPOIB_MAX_WAITING = 64,	/* frames, for each VIF being made */
	EIPOIB_MIN_AGEING = 6,
	EIPOIB_MAX_AGEING = 86400,
};

struct eipoib_mac {
	u8 raw[6];
};

struct eipoib_gid {
	u8 raw[16];
};

/* The hardware address of RFC 4391, section 9.1.1. */
struct eipoib_address {
	u8 flags;
	u8 qpn[3];
	struct eipoib_gid gid;
};

/* What an Ethernet header and its tag say. */
struct eipoib_frame {
	struct eipoib_mac destination;
	struct eipoib_mac source;
	u16 protocol;
	u16 vlan;	/* 0 if untagged */
};

/* Whom a VIF stands for. With a MAC of zeros, it is the VLAN's listener. */
struct eipoib_station {
	struct eipoib_mac mac;
	u16 vlan;
};

static_assert(sizeof(struct eipoib_address) == 20);
static_assert(sizeof(struct eipoib_frame) == 16);
static_assert(sizeof(struct eipoib_station) == 8);

enum eipoib_fate {
	EIPOIB_PASS,
	EIPOIB_WAIT,		/* untouched: offer it again after the next service */
	EIPOIB_ABSORB,		/* it has done its work, or is a spare copy */

	/* The rest are drops. */
	EIPOIB_BAD_PROTOCOL,
	EIPOIB_MALFORMED,
	EIPOIB_NO_DESTINATION,
	EIPOIB_TABLE_FULL,	/* of VIFs on the way out, of peers on the way in */
	EIPOIB_BACKLOG_FULL,
	EIPOIB_TOO_LONG,
	EIPOIB_LOOP,
	EIPOIB_NO_LINK,
	EIPOIB_NO_MEMORY,
	EIPOIB_FATES
};

/* Control. These calls may sleep, and the host makes one at a time. */

struct eipoib_config {
	u32 max_stations;	/* the core clamps both */
	u32 ageing;
	u32 partition_places;	/* the interfaces that the port runs with one P_Key */
	u16 pkey;		/* of untagged frames */
};

/* Returns NULL without memory. */
struct eipoib_core *eipoib_core_create(struct eipoib_priv *priv,
				       const struct eipoib_config *config);
/* Once every VIF is gone. */
void eipoib_core_destroy(struct eipoib_core *core);

/*
 * Makes and ends VIFs, joins and leaves groups, and asks who is still there.
 * Returns in how many seconds to call again unasked, or 0.
 */
u32 eipoib_core_service(struct eipoib_core *core, bool up, u32 now);
/* There may be new stations to ask. The host then calls the service. */
void eipoib_core_topology_changed(struct eipoib_core *core);
/* @vif is ending, perhaps not at the core's wish. */
void eipoib_core_vif_gone(struct eipoib_core *core, struct eipoib_vif *vif);

/* A VLAN to listen to even while no station talks on it. Returns 0 or -ENOSPC. */
int eipoib_core_add_vlan(struct eipoib_core *core, u16 vlan);
void eipoib_core_remove_vlan(struct eipoib_core *core, u16 vlan);

struct eipoib_census {
	u32 stations;
	u32 groups;
	u32 groups_refused;
};

void eipoib_core_census(struct eipoib_core *core, struct eipoib_census *census);

/* Traffic. These calls are RCU readers, and may run beside any but destroy. */

struct eipoib_departure {
	struct eipoib_vif *vif;
	struct eipoib_address destination;
	u32 mtu;
};

enum eipoib_fate eipoib_core_transmit(struct eipoib_core *core, struct sk_buff *skb,
				      const struct eipoib_frame *frame, u32 now,
				      struct eipoib_departure *departure);
/*
 * Spends a packet that has passed, but is longer than @departure's MTU: sends it in
 * fragments, or tells @station. The host first cuts a GSO packet into its segments.
 */
enum eipoib_fate eipoib_core_too_long(struct eipoib_core *core, struct sk_buff *skb, u16 protocol,
				      const struct eipoib_station *station,
				      const struct eipoib_departure *departure);

/* The 16 bits that stand for a port in a MAC, or a negative errno. */
int eipoib_core_slid(struct eipoib_core *core, const struct eipoib_gid *gid, u32 now);

enum eipoib_cast {
	EIPOIB_UNICAST,
	EIPOIB_MULTICAST,
	EIPOIB_BROADCAST,
};

struct eipoib_arrival {
	struct eipoib_vif *vif;
	struct napi_struct *napi;
	struct eipoib_station station;
	u32 mtu;	/* of the Ethernet side */
	enum eipoib_cast cast;
	u32 sqpn;
	u16 slid;
	u16 protocol;
};

enum eipoib_fate eipoib_core_receive(struct eipoib_core *core, struct sk_buff *skb,
				     const struct eipoib_arrival *arrival, u32 now,
				     struct eipoib_frame *frame);

KXX_END_C

#endif
