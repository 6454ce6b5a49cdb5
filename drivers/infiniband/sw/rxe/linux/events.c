// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Asynchronous events reach their handler from a work item, never from inside a verb. */
#include "rxe.h"

static void rxe_events_work(struct work_struct *work)
{
	struct rxe_events *events = container_of(work, struct rxe_events, work);
	unsigned long pending = xchg(&events->pending, 0);
	int type;

	for_each_set_bit(type, &pending, BITS_PER_LONG) {
		struct ib_event event = { .event = type };

		events->deliver(events, &event);
	}
}

void rxe_events_init(struct rxe_events *events,
		     void (*deliver)(struct rxe_events *, struct ib_event *))
{
	INIT_WORK(&events->work, rxe_events_work);
	events->deliver = deliver;
}

void rxe_events_raise(struct rxe_events *events, enum rxe_event event)
{
	set_bit(event, &events->pending);
	queue_work(rxe_workqueue, &events->work);
}

void rxe_events_cancel(struct rxe_events *events)
{
	cancel_work_sync(&events->work);
}
