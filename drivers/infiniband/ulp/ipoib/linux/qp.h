/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A queue pair that sends and receives skbs: the plain path's, or a connection's. */
#ifndef IPOIB_LINUX_QP_H
#define IPOIB_LINUX_QP_H

#include "ipoib.h"

/* A receive buffer is a small head, which is copied, and pages, which are handed on. */
#define IPOIB_RX_HEAD		256
#define IPOIB_RX_PAGES		DIV_ROUND_UP(SZ_64K, PAGE_SIZE)
#define IPOIB_TX_SGES		(MAX_SKB_FRAGS + 1)

struct ipoib_rx_slot;
struct ipoib_tx_slot;

struct ipoib_qp {
	/* Set by the owner before ipoib_qp_create(). One of the depths may be 0. */
	struct net_device *dev;
	enum ib_qp_type type;
	u32 send_depth;			/* a power of two */
	u32 recv_depth;
	u32 recv_wanted;		/* receives to keep posted, at most recv_depth */
	u32 recv_size;
	void (*throttle)(struct ipoib_qp *qp, bool full);	/* at each change */
	void (*received)(struct ipoib_qp *qp, struct sk_buff *skb, const struct ib_wc *wc);
	void (*failed)(struct ipoib_qp *qp);	/* in softirq context */

	struct ib_device *device;
	struct ib_qp *qp;
	struct ib_cq *cq;
	u32 lkey;

	spinlock_t tx_lock;		/* what follows, to rx_lock */
	bool sending;
	struct ipoib_window window;
	u32 max_send_sge;
	struct ipoib_tx_slot *tx;
	struct ib_sge tx_sge[IPOIB_TX_SGES];

	spinlock_t rx_lock;		/* what follows */
	bool receiving;
	u32 rx_posted;
	u32 rx_pages;
	struct ipoib_rx_slot *rx;
	struct ib_sge rx_sge[IPOIB_RX_PAGES + 1];
};

int ipoib_qp_create(struct ipoib_qp *qp);
/* Fills the receive queue and allows sending, once the QP has left RESET. */
int ipoib_qp_start(struct ipoib_qp *qp);
/* Changes recv_wanted. Receives beyond it end as they complete. May sleep. */
int ipoib_qp_set_receives(struct ipoib_qp *qp, u32 wanted);
/* Back to RESET, with every buffer freed and no handler running. */
void ipoib_qp_reset(struct ipoib_qp *qp);
void ipoib_qp_destroy(struct ipoib_qp *qp);

/* Consumes and counts @skb. @ah is NULL on a connection. */
void ipoib_qp_send(struct ipoib_qp *qp, struct sk_buff *skb, struct ib_send_wr *wr,
		   struct ipoib_ah *ah);

#endif
