/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the core needs of its host: linux/ in the kernel, a fake in tests. */
#ifndef EIPOIB_TRANSLATE_HOST_H
#define EIPOIB_TRANSLATE_HOST_H

#include "core.h"

KXX_BEGIN_C

/* From any call of the core, under none of its locks. None sleeps. */

/* Schedules eipoib_core_service(). */
void eipoib_host_wake(struct eipoib_priv *priv);
/* It changes with the port's GID, but its QPN does not. */
void eipoib_host_vif_address(const struct eipoib_vif *vif, struct eipoib_address *address);
/* The longest packet that IPoIB sends to a peer that takes connections, or to any other. */
u32 eipoib_host_mtu(const struct eipoib_priv *priv, bool connection);
/* Whether an IPoIB interface of this host has that IPv4 address, given in the host's order. */
bool eipoib_host_is_on_ipoib(const struct eipoib_priv *priv, u32 ip);
u32 eipoib_host_random(void);

u32 eipoib_host_length(const struct sk_buff *skb);
/* False if the packet ends first. */
bool eipoib_host_read(const struct sk_buff *skb, u32 offset, void *to, u32 bytes);
/*
 * The whole packet in one piece that nobody shares, with its checksum finished
 * and @room bytes free behind it. NULL if that cannot be had.
 */
u8 *eipoib_host_edit(struct sk_buff *skb, u32 room);
/* After eipoib_host_edit(), and within its room. */
void eipoib_host_resize(struct sk_buff *skb, u32 length);

/* Lets the Ethernet side receive a copy of a packet: in order with @napi's, if that is not NULL. */
void eipoib_host_inject(struct eipoib_priv *priv, struct napi_struct *napi,
			const struct eipoib_frame *frame, const void *packet, u32 bytes);
/* Sends a copy of a packet through a VIF. From traffic calls only. */
void eipoib_host_send(struct eipoib_priv *priv, const struct eipoib_departure *departure,
		      u16 protocol, const void *packet, u32 bytes);

/* From control calls only. All may sleep. */

/* Returns a VIF that is up, or NULL. */
struct eipoib_vif *eipoib_host_vif_create(struct eipoib_priv *priv,
					  const struct eipoib_station *station, u16 pkey);
/* False once someone else has taken it down. */
bool eipoib_host_vif_up(const struct eipoib_vif *vif);
/* Takes effect after the service. A traffic call that has begun may go on using @vif. */
void eipoib_host_vif_destroy(struct eipoib_vif *vif);

bool eipoib_host_join(struct eipoib_vif *vif, const struct eipoib_address *group);
void eipoib_host_leave(struct eipoib_vif *vif, const struct eipoib_address *group);

KXX_END_C

#endif
