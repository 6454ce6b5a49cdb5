/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The verbs of Linux 3.x and its OFED, for a kernel consumer that was written
 * for them. docs/old-verbs.md is the guide.
 *
 * The parts are written in today's API. What today's kernel has no name for,
 * they define under its old name. What it has given a new meaning, they define
 * as ib_compat_*, and the end of this file hands the name back to the old form.
 * An old structure is thus a type of its own, and the compiler keeps it from
 * any function that expects today's.
 */
#ifndef IB_VERBS_COMPAT_H
#define IB_VERBS_COMPAT_H

/* It names struct ib_send_wr, so it must be read while that is still today's. */
#include <rdma/rw.h>

#include "ib_verbs_compat/address.h"
#include "ib_verbs_compat/client.h"
#include "ib_verbs_compat/cm.h"
#include "ib_verbs_compat/device.h"
#include "ib_verbs_compat/memory.h"
#include "ib_verbs_compat/post.h"
#include "ib_verbs_compat/progress.h"
#include "ib_verbs_compat/refused.h"

#undef ib_alloc_pd
#undef ib_create_cq
#undef rdma_create_id

#define ib_ah_attr			ib_compat_ah_attr
#define ib_client			ib_compat_client
#define ib_device_attr			ib_compat_device_attr
#define ib_send_wr			ib_compat_send_wr

#define ib_alloc_pd			ib_compat_alloc_pd
#define ib_create_cq			ib_compat_create_cq
#define ib_create_qp			ib_compat_create_qp
#define ib_dealloc_pd			ib_compat_dealloc_pd
#define ib_dereg_mr			ib_compat_dereg_mr
#define ib_destroy_cq			ib_compat_destroy_cq
#define ib_destroy_qp			ib_compat_destroy_qp
#define ib_destroy_srq			ib_compat_destroy_srq
#define ib_find_gid			ib_compat_find_gid
#define ib_get_client_data		ib_compat_get_client_data
#define ib_modify_qp			ib_compat_modify_qp
#define ib_poll_cq			ib_compat_poll_cq
#define ib_post_recv			ib_compat_post_recv
#define ib_post_send			ib_compat_post_send
#define ib_post_srq_recv		ib_compat_post_srq_recv
#define ib_register_client		ib_compat_register_client
#define ib_register_event_handler	ib_compat_register_event_handler
#define ib_set_client_data		ib_compat_set_client_data
#define ib_unregister_client		ib_compat_unregister_client
#define ib_unregister_event_handler	ib_compat_unregister_event_handler
#define rdma_accept			ib_compat_accept
#define rdma_connect			ib_compat_connect
#define rdma_create_id			ib_compat_create_id
#define rdma_create_qp			ib_compat_create_cm_qp
#define rdma_destroy_qp			ib_compat_destroy_cm_qp
#define rdma_listen(id, ...)		rdma_listen(ib_compat_adopt_handler(id), __VA_ARGS__)
#define rdma_reject			ib_compat_reject
#define rdma_resolve_addr(id, ...)	rdma_resolve_addr(ib_compat_adopt_handler(id), __VA_ARGS__)

#endif
