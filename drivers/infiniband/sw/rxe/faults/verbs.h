/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The verbs that a rule can make fail. Destroying is not among them: it cannot fail in the kernel. */
#ifndef RXE_FAULTS_VERBS_H
#define RXE_FAULTS_VERBS_H

#define RXE_VERBS(X)			\
	X(OPEN_DEVICE, open_device)	\
	X(ALLOC_PD, alloc_pd)		\
	X(REG_MR, reg_mr)		\
	X(REREG_MR, rereg_mr)		\
	X(ALLOC_MR, alloc_mr)		\
	X(ALLOC_MW, alloc_mw)		\
	X(CREATE_AH, create_ah)		\
	X(CREATE_CQ, create_cq)		\
	X(RESIZE_CQ, resize_cq)		\
	X(CREATE_SRQ, create_srq)	\
	X(MODIFY_SRQ, modify_srq)	\
	X(CREATE_QP, create_qp)		\
	X(MODIFY_QP, modify_qp)		\
	X(ATTACH_MCAST, attach_mcast)	\
	X(POST_SEND, post_send)		\
	X(POST_RECV, post_recv)

enum rxe_verb {
#define RXE_VERB_ENUM(constant, name) RXE_VERB_##constant,
	RXE_VERBS(RXE_VERB_ENUM)
#undef RXE_VERB_ENUM
};

#endif
