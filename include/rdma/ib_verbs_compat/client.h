/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Part of ib_verbs_compat.h: hearing of devices and of their events. */
#ifndef IB_VERBS_COMPAT_CLIENT_H
#define IB_VERBS_COMPAT_CLIENT_H

#include <rdma/ib_verbs.h>

#include "relay.h"

struct ib_compat_client {
	const char *name;
	void (*add)(struct ib_device *device);
	void (*remove)(struct ib_device *device);

	/* private: */
	struct ib_client today;
	int relay;
};

/* By relay. Weak, so that the files of a module share one. */
extern struct ib_compat_client *ib_compat_clients[IB_COMPAT_RELAYS];
struct ib_compat_client *ib_compat_clients[IB_COMPAT_RELAYS] __weak;

#define IB_COMPAT_DEFINE_CLIENT_RELAY(n)					\
static inline int ib_compat_add_##n(struct ib_device *device)			\
{										\
	ib_compat_clients[n]->add(device);					\
	return 0;								\
}										\
static inline void ib_compat_remove_##n(struct ib_device *device, void *data)	\
{										\
	ib_compat_clients[n]->remove(device);					\
}
#define IB_COMPAT_NAME_CLIENT_RELAY(n) { ib_compat_add_##n, ib_compat_remove_##n },

IB_COMPAT_EACH_RELAY(IB_COMPAT_DEFINE_CLIENT_RELAY)

static inline int ib_compat_register_client(struct ib_compat_client *client)
{
	static const struct {
		int (*add)(struct ib_device *device);
		void (*remove)(struct ib_device *device, void *data);
	} relays[IB_COMPAT_RELAYS] = { IB_COMPAT_EACH_RELAY(IB_COMPAT_NAME_CLIENT_RELAY) };
	int i = 0, err;

	while (cmpxchg(&ib_compat_clients[i], NULL, client))
		if (++i == IB_COMPAT_RELAYS)
			return -ENOSPC;

	client->relay = i;
	client->today = (struct ib_client) {
		.name = client->name,
		.add = client->add ? relays[i].add : NULL,
		.remove = client->remove ? relays[i].remove : NULL,
	};
	err = ib_register_client(&client->today);
	if (err)
		WRITE_ONCE(ib_compat_clients[i], NULL);
	return err;
}

static inline void ib_compat_unregister_client(struct ib_compat_client *client)
{
	ib_unregister_client(&client->today);
	WRITE_ONCE(ib_compat_clients[client->relay], NULL);
}

static inline void ib_compat_set_client_data(struct ib_device *device,
					     struct ib_compat_client *client, void *data)
{
	ib_set_client_data(device, &client->today, data);
}

static inline void *ib_compat_get_client_data(struct ib_device *device,
					      struct ib_compat_client *client)
{
	return ib_get_client_data(device, &client->today);
}

/* These two could never fail, and today they return nothing. */
static inline int ib_compat_register_event_handler(struct ib_event_handler *handler)
{
	ib_register_event_handler(handler);
	return 0;
}

static inline int ib_compat_unregister_event_handler(struct ib_event_handler *handler)
{
	ib_unregister_event_handler(handler);
	return 0;
}

#endif
