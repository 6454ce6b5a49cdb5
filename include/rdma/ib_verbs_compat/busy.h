/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Part of ib_verbs_compat.h: whether a fast region still has work queued.
 *
 * An old registration changed the region's pages when its turn came in the send
 * queue. Today's changes them when it is posted, under all that is ahead of it.
 * So a region notes which completion will end its last registration, and which its
 * last use by lkey, and is not registered again until they have been polled.
 *
 * Only the QP that registered it counts: no order ever held between two QPs. When
 * threads race to post, a region may be taken for idle too soon, but never too late.
 */
#ifndef IB_VERBS_COMPAT_BUSY_H
#define IB_VERBS_COMPAT_BUSY_H

#include "progress.h"

/* Completions are counted as in struct ib_compat_progress. */
struct ib_compat_queued {
	u64 era;
	s64 received;		/* at the time of the registration */
	s64 registered;
	s64 used;
	s64 used_before;	/* for when all the @uses that await @used are refused */
	unsigned int uses;
};

static inline s64 ib_compat_next_completion(const struct ib_compat_progress *progress)
{
	return atomic64_read(&progress->signalled) + 1;
}

static inline bool ib_compat_queued_on(const struct ib_compat_queued *queued,
				       const struct ib_compat_progress *progress)
{
	return progress && queued->era == READ_ONCE(progress->era);
}

static inline bool ib_compat_is_busy(const struct ib_compat_queued *queued,
				     const struct ib_compat_progress *progress)
{
	s64 completed;

	if (!ib_compat_queued_on(queued, progress))
		return false;
	completed = atomic64_read(&progress->completed);
	if (completed < queued->used)
		return true;

	/* Consumers seldom signal a registration. They know from the peer's reply that it ran. */
	return completed < queued->registered &&
	       atomic64_read(&progress->received) == queued->received;
}

static inline void ib_compat_queue_registration(struct ib_compat_queued *queued,
						struct ib_compat_progress *progress)
{
	*queued = (struct ib_compat_queued) {};
	if (!progress)
		return;
	WRITE_ONCE(progress->has_registered, true);
	queued->era = READ_ONCE(progress->era);
	queued->received = atomic64_read(&progress->received);
	queued->registered = ib_compat_next_completion(progress);
}

static inline void ib_compat_queue_use(struct ib_compat_queued *queued,
				       const struct ib_compat_progress *progress)
{
	s64 completion = ib_compat_next_completion(progress);

	if (queued->used != completion) {
		queued->used_before = queued->used;
		queued->used = completion;
		queued->uses = 0;
	}
	queued->uses++;
}

static inline void ib_compat_unqueue_use(struct ib_compat_queued *queued,
					 const struct ib_compat_progress *progress)
{
	if (!--queued->uses)
		queued->used = queued->used_before;
}

#endif
