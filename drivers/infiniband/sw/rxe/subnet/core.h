/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What a host calls to make a device's port InfiniBand, and to have MADs answered.
 * An int is zero or a negative errno. Only creating and destroying may sleep.
 */
#ifndef RXE_SUBNET_CORE_H
#define RXE_SUBNET_CORE_H

#include <types.h>

KXX_BEGIN_C

#define RXE_MAD_BYTES		256
#define RXE_DESCRIPTION_BYTES	64
#define RXE_SUBNET_UDP_PORT	4794

struct rxe_core_port;

/* Before the device has a QP. The port must outlive those, and not the device. */
int rxe_core_port_create(struct rxe_core_device *device, u64 guid,
			 struct rxe_core_port **port);
void rxe_core_port_destroy(struct rxe_core_port *port);

/* Each of these returns whether a tick is wanted soon. */

/* As rxe_core_receive(), for what has come to RXE_SUBNET_UDP_PORT. */
bool rxe_core_port_receive(struct rxe_core_port *port, const struct rxe_batch *batch,
			   u32 footprint);
bool rxe_core_port_set_description(struct rxe_core_port *port,
				   const char text[RXE_DESCRIPTION_BYTES]);
bool rxe_core_port_change_capabilities(struct rxe_core_port *port, u32 set, u32 clear);

/* The interface beneath the port. */
struct rxe_port_facts {
	u64 link;
	u8 address[16];		/* the one that it would send link-local packets from */
	u32 mtu;		/* for IPv6 */
	bool is_enabled;
	bool has_carrier;
};

/* What consumers are to be told, in this order. */
enum rxe_port_event {
	RXE_PORT_ERR,
	RXE_PORT_LID_CHANGE,
	RXE_PORT_SM_CHANGE,
	RXE_PORT_GID_CHANGE,
	RXE_PORT_PKEY_CHANGE,
	RXE_PORT_REREGISTER,
	RXE_PORT_ACTIVE,
	RXE_PORT_EVENTS
};

/* Why the link has been down for a while, if someone can do something about it. */
enum rxe_port_trouble {
	RXE_NO_TROUBLE,
	RXE_TROUBLE_NO_ADDRESS,
	RXE_TROUBLE_NO_SWITCH,
	RXE_TROUBLE_DISABLED,
	RXE_TROUBLE_FULL,
	RXE_TROUBLE_DUPLICATE_GUID,
	RXE_TROUBLE_SMALL_MTU,
	RXE_TROUBLE_VERSION,
};

struct rxe_port_news {
	u32 events;			/* a bit for each */
	enum rxe_port_trouble trouble;	/* only when it is new */
	u32 again_ms;			/* the next tick is due no later */
};

/*
 * Keeps the link, and sends traps. Call it when asked, and when the facts change,
 * one call at a time and where rxe_host_enter() succeeds.
 */
void rxe_core_port_tick(struct rxe_core_port *port, const struct rxe_port_facts *facts,
			const struct rxe_counts *counts, struct rxe_port_news *news);

/* The numbers are InfiniBand's. */
struct rxe_port_status {
	u64 prefix;
	u64 guids[RXE_MAX_GUIDS];	/* zero where there is none */
	u32 capabilities;
	u16 lid;
	u16 sm_lid;
	u16 pkey_violations;
	u16 qkey_violations;
	u8 state;
	u8 physical_state;
	u8 mtu;
	u8 lmc;
	u8 sm_sl;
	u8 subnet_timeout;
};

void rxe_core_port_query(struct rxe_core_port *port, const struct rxe_counts *counts,
			 struct rxe_port_status *status);

/* Whether the port's own agents take a MAD, and not the consumers. @port is NULL on RoCE. */
bool rxe_core_is_for_agent(const struct rxe_core_port *port, const u8 mad[RXE_MAD_BYTES]);
/* For one that they take. Returns whether there is a response. A tick is then wanted soon. */
bool rxe_core_answer_mad(struct rxe_core_port *port, const u8 request[RXE_MAD_BYTES],
			 const struct rxe_counts *counts, u8 response[RXE_MAD_BYTES]);

KXX_END_C

#endif
